"""Programs that play: the engine at each level and users' bots, and matches between them."""
