#!/bin/sh
# Strong scaling: the empty 7x6 board on more and more ranks. Further options go to `scale`:
#   RANKS=1,2,4,8 scripts/strong_scaling.sh --hostfile hostfiles/mpich-cluster.txt --board 8x5
set -eu
mkdir -p results
exec mpisearch scale --ranks "${RANKS:-1,2,4}" --repeats 5 \
    --output results/strong.csv --plot results/strong.png --show speedup,efficiency,time "$@"
