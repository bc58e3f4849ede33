"""A worker pod: takes one job's tasks from the master, runs them, and serves their map output."""
