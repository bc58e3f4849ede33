"""Runs task processes, on a laptop and in a worker pod."""
