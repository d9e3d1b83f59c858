#!/bin/sh
# Simulated scaling, for more workers than you have cores. Further options go to `scale`:
#   scripts/simulated_scaling.sh --board 8x5 --workers-per-host 16
set -eu
mkdir -p results
exec mpisearch scale --simulate --ranks "${RANKS:-2,4,16,64,256,1024}" \
    --output results/simulated.csv --plot results/simulated.png "$@"
