"""Tests of a game on every rank of an MPI job, against what is known of it in theory.

mpiexec -n 3 python -m mpi4py -m pytest -x examples/test_nim.py
"""

import functools
import operator

import pytest
from mpi4py import MPI
from nim import Nim

from mpisearch import GamePosition, Solver


@pytest.mark.parametrize("algorithm", ["alphabeta", "split", "jamboree", "speculative"])
def test_the_mover_loses_when_the_heaps_xor_to_zero(algorithm: str) -> None:
    """That is Bouton's theorem."""
    with Solver.on(MPI.COMM_WORLD, algorithm=algorithm) as solver:
        if solver is None:
            return  # this rank has been a worker, and rank 0 has left the block
        for moves in "a2,b2,c2", "a3,b2,c3", "a2,b3,c3", "a1,b2,c4":
            position = GamePosition.from_moves(Nim(), moves)
            loses = functools.reduce(operator.xor, position.state) == 0
            assert solver.solve(position).score == (-1 if loses else 1)
