#!/bin/sh
# Weak scaling: a batch of random positions that grows with the ranks. Further options go to `scale`:
#   RANKS=1,2,4,8 scripts/weak_scaling.sh --batch my-positions.txt
set -eu
mkdir -p results
exec mpisearch scale --ranks "${RANKS:-1,2,4}" --repeats 5 --lines-per-rank 5000 \
    --output results/weak.csv --plot results/weak.png --show efficiency,time "$@"
