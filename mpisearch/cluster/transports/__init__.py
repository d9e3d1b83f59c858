"""How jobs and replies travel between the master and its workers."""
