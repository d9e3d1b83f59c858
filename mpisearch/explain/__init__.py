"""Alpha-beta on a tree small enough to watch."""
