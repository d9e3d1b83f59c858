"""One position in or out: as moves, a FEN, a drawing, an array or a pasted game."""
