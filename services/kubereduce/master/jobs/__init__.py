"""Cluster jobs in the master: a thin shell round the scheduler. It never loads a job's code."""

from kubereduce.master.jobs.service import JobsService

__all__ = ["JobsService"]
