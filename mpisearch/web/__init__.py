"""The server behind `serve`, and its page. It needs the `web` extra."""
