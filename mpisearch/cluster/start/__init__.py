"""Getting ranks: whether this process is one, joining the others, and launching new ones."""
