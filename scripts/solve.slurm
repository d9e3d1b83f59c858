#!/bin/bash
# Solve on a Slurm cluster. The arguments go to `mpisearch solve`. Submit it again to resume:
#   sbatch scripts/solve.slurm --board 8x6
#SBATCH --job-name=mpisearch
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=32
#SBATCH --mem=20G
#SBATCH --time=01:00:00
set -eu

# Change these two lines to suit your site. Install mpisearch without the `mpich` extra.
module load mpi
source "$HOME/mpisearch-venv/bin/activate"

# --mem must cover the table and 250 MB for each rank on the node.
# With this many workers, the master is worth a core of its own.
# Slurm does not always set SLURM_NTASKS. Without -n, mpiexec fills the allocation.
mpiexec ${SLURM_NTASKS:+-n "$SLURM_NTASKS"} mpisearch solve --memory 8G --dedicated-master \
    --journal "${JOURNAL:-solve.journal}" "$@"
