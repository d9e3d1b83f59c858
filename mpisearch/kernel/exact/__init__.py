"""The exact search on bitboards. It is compiled once for each board."""
