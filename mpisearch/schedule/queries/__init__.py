"""What a policy is asked: a score, a best move, or ever deeper values."""
