"""Stops a job file that runs itself when imported from starting processes without end."""

from collections.abc import Iterator
from contextlib import contextmanager

from kubereduce.errors import JobFailed

_in_job_code = False


@contextmanager
def running_job_code() -> Iterator[None]:
    global _in_job_code
    _in_job_code = True
    try:
        yield
    finally:
        _in_job_code = False


def refuse_in_job_code() -> None:
    if _in_job_code:
        raise JobFailed(
            "A job was started from inside a job. Every task process imports the job's file, "
            'so put the call under `if __name__ == "__main__":`.'
        )
