"""Nim: take any number from one heap, and whoever takes the last wins."""

from mpisearch import Game, GamePosition, Solver

Heaps = tuple[int, ...]


class Nim(Game):
    def start(self) -> Heaps:
        return 3, 4, 5

    def moves(self, state: Heaps) -> list[str]:
        """Such as b2: two from the second heap."""
        return [f"{'abc'[heap]}{n + 1}" for heap, size in enumerate(state) for n in range(size)]

    def play(self, state: Heaps, move: str) -> Heaps:
        heaps = list(state)
        heaps["abc".index(move[0])] -= int(move[1:])
        return tuple(heaps)

    def final_score(self, state: Heaps) -> int | None:
        return None if any(state) else -1  # the opponent took the last one


if __name__ == "__main__":
    with Solver() as solver:
        solution = solver.solve(GamePosition.from_moves(Nim()))
    print(solution.outcome, solution.best_move)
