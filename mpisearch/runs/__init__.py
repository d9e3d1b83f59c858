"""Each kind of search, from a position to its result."""
