"""A job on one machine."""
