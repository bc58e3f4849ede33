"""MapReduce in plain Python. Everything that a job file needs is here, and is cheap to import."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kubereduce.errors import JobFailed, KubereduceError

if TYPE_CHECKING:
    from kubereduce.api import run
    from kubereduce.jobs.context import task
    from kubereduce.jobs.model import Count, Max, Mean, Min, Step, Sum, batch, stream
    from kubereduce.kube.submit import submit

__all__ = [
    "Count",
    "JobFailed",
    "KubereduceError",
    "Max",
    "Mean",
    "Min",
    "Step",
    "Sum",
    "batch",
    "run",
    "stream",
    "submit",
    "task",
]

_HOMES = {"run": "api", "submit": "kube.submit", "task": "jobs.context"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'jobs.model')}"), name)
