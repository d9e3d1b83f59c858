"""Plain minimax on lists of stones. It shares no code and no pruning with mpisearch."""

import functools
import itertools
import random


class Reference:
    """A position is a tuple of columns, each a tuple of players from the bottom up."""

    def __init__(self, width, height, connect):
        self.width, self.height, self.connect = width, height, connect
        self.empty = ((),) * width
        self.score = functools.cache(self._score)

    def legal(self, columns):
        return [c for c in range(1, self.width + 1) if len(columns[c - 1]) < self.height]

    def play(self, columns, move):
        player = 1 + sum(map(len, columns)) % 2
        return (*columns[: move - 1], (*columns[move - 1], player), *columns[move:])

    def replay(self, moves):
        return functools.reduce(self.play, moves, self.empty)

    def wins(self, columns, move):
        after = self.play(columns, move)
        x, y = move - 1, len(columns[move - 1])

        def run(dx, dy):
            length, i, j = 0, x + dx, y + dy
            while 0 <= i < self.width and 0 <= j < len(after[i]) and after[i][j] == after[x][y]:
                length, i, j = length + 1, i + dx, j + dy
            return length

        directions = (1, 0), (0, 1), (1, 1), (1, -1)
        return any(1 + run(dx, dy) + run(-dx, -dy) >= self.connect for dx, dy in directions)

    def move_score(self, columns, move):
        if self.wins(columns, move):
            return (self.width * self.height + 1 - sum(map(len, columns))) // 2
        return -self.score(self.play(columns, move))

    def move_scores(self, columns):
        return {move: self.move_score(columns, move) for move in self.legal(columns)}

    def _score(self, columns):
        return max(self.move_scores(columns).values(), default=0)

    def best_move(self, columns):
        return self.first_best(self.move_scores(columns))

    def random_moves(self, seed, empty_cells):
        """An unfinished game with about so many cells left, or None if none turned up.

        It shuns moves that let the opponent win at once, so that the position has some play in it.
        """
        chooser = random.Random(seed)
        for _ in range(30):
            columns, moves = self.empty, []
            while len(moves) < self.width * self.height - empty_cells:
                options = [move for move in self.legal(columns) if not self.wins(columns, move)]
                if not options:
                    break
                chooser.shuffle(options)
                moves.append(next((m for m in options if self._is_safe(columns, m)), options[0]))
                columns = self.play(columns, moves[-1])
            else:
                return moves
        return None

    def _is_safe(self, columns, move):
        after = self.play(columns, move)
        return not any(self.wins(after, reply) for reply in self.legal(after))

    def squares(self, columns):
        """The heuristic, for the side to move."""
        mover, total = 1 + sum(map(len, columns)) % 2, 0
        for window in self._windows:
            held = [columns[x][y] for x, y in window if y < len(columns[x])]
            if len(set(held)) == 1:
                total += len(held) ** 2 * (1 if held[0] == mover else -1)
        return total

    @functools.cached_property
    def _windows(self):
        cells = set(itertools.product(range(self.width), range(self.height)))
        lines = (
            [(x + dx * i, y + dy * i) for i in range(self.connect)]
            for x, y in cells
            for dx, dy in ((1, 0), (0, 1), (1, 1), (1, -1))
        )
        return [line for line in lines if cells.issuperset(line)]

    def move_values(self, columns, depth):
        """Each move's value by minimax to `depth` plies, with `squares` at the horizon."""
        left = self.width * self.height - sum(map(len, columns)) - 1
        values = {}
        for move in self.legal(columns):
            after = self.play(columns, move)
            if self.wins(columns, move):
                values[move] = 1_000_000 + left
            elif not left:
                values[move] = 0
            elif depth == 1:
                values[move] = -self.squares(after)
            else:
                values[move] = -max(self.move_values(after, depth - 1).values())
        return values

    def first_best(self, scores):
        return min(scores, key=lambda m: (-scores[m], abs(m - (self.width + 1) / 2), m))
