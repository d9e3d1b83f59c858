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

simulated() {
    name=$1
    shift
    mpisearch scale --simulate --ranks "${SIMULATED_RANKS:-2,4,8,20}" --repeats 1 --quiet \
        --output "results/classic-$name-simulated.csv" "$@"
}

for board in 3x3 4x4; do
    for connect in 3 4; do
        real "$board-$connect" --board $board --connect $connect --transport $transports \
            --algorithm minimax,alphabeta,parallel-minimax,split "$@"
    done
done
simulated 4x4-4 --board 4x4 --algorithm alphabeta,split "$@"

# Each level that split expands multiplies its work, while Jamboree needs more to find enough jobs.
for method in "split --split-depth 2" "jamboree --split-depth 6"; do
    real 4x6-4 --board 4x6 --algorithm alphabeta,$method "$@"
    simulated 4x6-4 --board 4x6 --algorithm alphabeta,$method "$@"
done
for name in classic-4x6-4 classic-4x6-4-simulated; do
    mpisearch plot "results/$name.csv" --output "results/$name.png"
done
