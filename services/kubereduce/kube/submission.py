"""What `submit` was asked for, checked and made into a manifest before anything reaches the cluster."""

import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path, PurePath
from types import ModuleType
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from kubereduce.errors import JobFailed, OptionError
from kubereduce.formats.interface import InputError
from kubereduce.formats.publish import check_output
from kubereduce.kube.cluster import check_name
from kubereduce.kube.job import SUBMISSION_LABEL
from kubereduce.kube.shipment import Shipment, local_path
from kubereduce.request import Job, Location, Options, build_spec, importing_code, with_script_files
from kubereduce.resources import API_VERSION, JOB_KIND, MapReduceJobSpec
from kubereduce.spec import Code, JobSpec
from kubereduce.tasks import JobContext
from kubereduce.uploads import UPLOADS_PREFIX

_UNNAMED_JOB_SECONDS = 7 * 24 * 3600  # for one that nobody stayed to clean up
_DETACHED_OUTPUTS = "dfs:///jobs"


class SubmitOptions(Options, total=False):
    cluster: str | None
    namespace: str | None
    name: str | None
    image: str | None
    requirements: Location | None
    env_from: str | Iterable[str]


@dataclass(frozen=True)
class Submission:
    token: str
    name: str
    named: bool  # by the user, who may want to look at it afterwards
    cluster: str | None
    namespace: str | None
    asked: JobSpec  # with the user's own paths
    spec: MapReduceJobSpec  # with the cluster's
    shipment: Shipment

    @property
    def local_output(self) -> str | None:
        return local_path(self.asked.output.path)

    def local_view(self) -> JobContext:
        """The job less what is in the cluster, for the checks and the publishing that a local run does."""
        asked = self.asked
        inputs = replace(asked.input, paths=list(filter(local_path, asked.input.paths)))
        return JobContext(self.token, replace(asked, input=inputs), scratch="")

    def manifest(self, cluster: str) -> dict[str, Any]:
        metadata = {"name": self.name, "labels": {SUBMISSION_LABEL: self.token}}
        fields = {name: value for name, value in msgspec.to_builtins(self.spec).items() if value != {}}
        return {
            "apiVersion": API_VERSION,
            "kind": JOB_KIND,
            "metadata": metadata | ({"namespace": self.namespace} if self.namespace else {}),
            "spec": {"cluster": cluster, **fields},
        }


def prepare(
    job: Job,
    inputs: Location | Iterable[Location],
    output: Location | None,
    options: SubmitOptions,
    inline_code: bool = False,
) -> Submission:
    """With no `output`, the job writes to a folder of its name in the DFS."""
    token = secrets.token_hex(8)
    shared: Any = dict(options)
    cluster, namespace, name = (shared.pop(key, None) for key in ("cluster", "namespace", "name"))
    own = {
        "image": shared.pop("image", None),
        "requirements": _read_requirements(shared.pop("requirements", None)),
        "env_from": [env] if isinstance(env := shared.pop("env_from", ()), str) else list(env),
        "ttl_seconds_after_finished": None if name else _UNNAMED_JOB_SECONDS,
    }
    for what, given in (("--name", name), ("--namespace", namespace)):
        if given is not None:
            check_name(what, given)
    named, name = bool(name), name or default_name(job, token)
    asked = build_spec(job, inputs, f"{_DETACHED_OUTPUTS}/{name}" if output is None else output, **shared)
    asked = with_script_files(asked)
    shipment = Shipment(UPLOADS_PREFIX + token)
    try:
        shipped = shipment.add(_with_code(asked, job, inline_code))
        spec = MapReduceJobSpec(**asdict(shipped), **own)
        submission = Submission(token, name, named, cluster, namespace, asked, spec, shipment)
        if submission.local_output:
            check_output(submission.local_view())
    except (InputError, OSError) as error:
        raise JobFailed(str(error)) from None
    return submission


def default_name(job: Job, token: str) -> str:
    stem = job.__name__ if isinstance(job, ModuleType) else PurePath(job or "streaming").stem
    return f"{re.sub('[^a-z0-9]+', '-', stem.lower())[:40].strip('-') or 'job'}-{token[:6]}"


def _with_code(spec: JobSpec, job: Job, inline: bool) -> JobSpec:
    if isinstance(job, ModuleType) and job.__package__ and spec.code.path:
        # A module of a package imports its siblings, so the whole package goes along.
        package = str(Path(spec.code.path).parents[job.__package__.count(".")])
        return replace(
            spec,
            code=importing_code(job),
            files=list(dict.fromkeys([*spec.files, package])),
        )
    if inline and (path := local_path(spec.code.path or "")):
        try:
            return replace(spec, code=Code(python=decode_source(Path(path).read_bytes())))
        except (SyntaxError, UnicodeError) as error:
            raise JobFailed(f"Cannot read the job file {path}: {error}") from None
    return spec


def _read_requirements(location: Location | None) -> str:
    try:
        return "" if location is None else Path(location).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise JobFailed(f"Cannot read --requirements {location}: {error.strerror}") from None
    except UnicodeError:
        raise OptionError(f"--requirements: {location} is not UTF-8; save it in that encoding") from None
