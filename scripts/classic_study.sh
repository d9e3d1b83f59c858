#!/bin/sh
# Tina Wen's study, repeated: sequential search with and without pruning, against parallel search
# over three transports, on 3x3 and 4x4. Then a board large enough for parallel search to pay.
# Real and simulated runs go to separate files. Further options go to `scale`.
#   RANKS=2,4,8,16 scripts/classic_study.sh
set -eu
mkdir -p results
transports=messages,shared-queue,mailboxes

real() {
    name=$1
    shift
    mpisearch scale --ranks "${RANKS:-2,4}" --repeats "${REPEATS:-3}" --quiet \
        --output "results/classic-$name.csv" --plot "results/classic-$name.png" "$@"
}

for board in 3x3 4x4; do
    for connect in 3 4; do
        real "$board-$connect" --board $board --connect $connect --transport $transports \
            --algorithm minimax,alphabeta,parallel-minimax,split "$@"
    done
done
real 5x4-4 --board 5x4 --algorithm alphabeta,split,jamboree --split-depth 4 "$@"

mpisearch scale --simulate --ranks "${SIMULATED_RANKS:-2,4,8,20,64}" --repeats "${REPEATS:-3}" \
    --board 5x4 --algorithm alphabeta,split,jamboree --split-depth 4 --quiet \
    --output results/classic-simulated.csv --plot results/classic-simulated.png "$@"
