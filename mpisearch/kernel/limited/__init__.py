"""The depth-limited search and textbook negamax. They read the board's size at run time, so they
are compiled once for all boards."""
