"""Programs that play a game from move to move."""
