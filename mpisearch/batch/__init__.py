"""Many positions: reading them in each format, and writing their answers."""
