"""The master: the server that holds the namespace and schedules jobs."""
