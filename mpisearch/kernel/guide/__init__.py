"""A small network, trained by self-play before a long solve, that improves the order of moves."""
