"""What a plan asks for. Each action is safe to repeat, and a plan may be cut off after any of them."""

from dataclasses import dataclass
from datetime import datetime

from kubereduce.resources import DFSClusterStatus, MapReduceJobStatus
from kubereduce.rpc.methods import Role
from kubereduce_operator.objects import Manifest

_RETRY_SECONDS = 5.0


@dataclass(frozen=True)
class Apply:
    body: Manifest


@dataclass(frozen=True)
class Create:
    body: Manifest


@dataclass(frozen=True)
class Merge:
    kind: str
    name: str
    patch: Manifest


@dataclass(frozen=True)
class Delete:
    kind: str
    name: str
    uid: str


@dataclass(frozen=True)
class WriteStatus:
    status: DFSClusterStatus | MapReduceJobStatus


@dataclass(frozen=True)
class Announce:
    """A Kubernetes event on the resource."""

    reason: str
    message: str
    warning: bool = False


@dataclass(frozen=True)
class MakeAuthority:
    """Make the cluster's CA, unless one exists."""


@dataclass(frozen=True)
class IssueCertificate:
    role: Role


@dataclass(frozen=True)
class Cancel:
    """Have the master fail the job. If the job has just completed, the rest of the plan is dropped."""

    message: str


@dataclass(frozen=True)
class ReportGone:
    """Tell the master that a worker is gone, so that its tasks need not wait for a time-out."""

    pod: str


Action = (
    Apply
    | Create
    | Merge
    | Delete
    | WriteStatus
    | Announce
    | MakeAuthority
    | IssueCertificate
    | Cancel
    | ReportGone
)


@dataclass(frozen=True)
class Plan:
    actions: list[Action]
    again_in: float  # seconds until the next pass, if nothing happens before


@dataclass(frozen=True)
class Refusal:
    """The API server turned an action down. The next plans report it, and try again later."""

    message: str
    invalid: bool  # the object is wrong in itself, so that it will never be taken
    at: datetime

    def retry_in(self, now: datetime) -> float:
        return max(0.0, _RETRY_SECONDS - (now - self.at).total_seconds())
