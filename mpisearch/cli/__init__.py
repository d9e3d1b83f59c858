"""The command line: its commands, their shared options, and the terminal."""
