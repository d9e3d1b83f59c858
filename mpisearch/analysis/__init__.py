"""Each kind of search that a `Solver` offers, from a position to its result."""
