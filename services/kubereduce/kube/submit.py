"""`submit()`: the `kubereduce submit` command, from Python."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Unpack, overload

import yaml

from kubereduce.api import Result
from kubereduce.dfs.client.session import Client
from kubereduce.dfs.paths import normalize
from kubereduce.errors import KubereduceError, OptionError
from kubereduce.kube import launch
from kubereduce.kube.cluster import Cluster, find_cluster
from kubereduce.kube.launch import Display
from kubereduce.kube.submission import SubmitOptions, prepare
from kubereduce.local.scratch import Scratch
from kubereduce.local.signals import exiting_on_signals
from kubereduce.request import Job, Location
from kubereduce.scheduler.history import Summary
from kubereduce.spec import JobSpec

Inputs = Location | Iterable[Location]


@overload
def submit(
    job: Job, inputs: Inputs, output: Location | None = None, **options: Unpack[SubmitOptions]
) -> Result: ...
@overload
def submit(
    job: Job,
    inputs: Inputs,
    output: Location | None = None,
    *,
    detach: Literal[True],
    **options: Unpack[SubmitOptions],
) -> str: ...
@overload
def submit(
    job: Job,
    inputs: Inputs,
    output: Location | None = None,
    *,
    dry_run: Literal[True],
    **options: Unpack[SubmitOptions],
) -> str: ...
def submit(
    job: Job,
    inputs: Inputs,
    output: Location | None = None,
    *,
    detach: bool = False,
    dry_run: bool = False,
    **options: Unpack[SubmitOptions],
) -> Result | str:
    """Run a job on a cluster, as `run()` does on this machine, or raise JobFailed.

    With `detach` it returns the job's name at once; with `dry_run`, the manifest as YAML.
    """
    if dry_run:
        return render(job, inputs, output, options, Display())
    if detach:
        return start(job, inputs, output, options, Display())
    if output is None and not options.get("output_format"):
        options["output_format"] = "pairs"
    return complete(job, inputs, output, options, Display())


def complete(
    job: Job, inputs: Inputs, output: Location | None, options: SubmitOptions, display: Display
) -> Result:
    with exiting_on_signals(), Scratch() as scratch:
        submission = prepare(job, inputs, scratch.result if output is None else output, options)
        cluster = find_cluster(submission.cluster, submission.namespace)
        summary = launch.run_to_end(submission, cluster, display)
        written = submission.asked.output
        if written.path.startswith("dfs://"):
            return _ResultInCluster(summary, submission.asked, cluster)
        result = Result(summary, submission.local_output or written.path, written.format, submission.asked)
        if output is None:
            scratch.keep_result_for(result)
        return result


def start(job: Job, inputs: Inputs, output: Location | None, options: SubmitOptions, display: Display) -> str:
    submission = prepare(job, inputs, output, options)
    if submission.local_output:
        raise OptionError("With --detach nobody stays to fetch a local output. Give -o dfs:///PATH or a URL.")
    launch.detach(submission, find_cluster(submission.cluster, submission.namespace), display)
    return submission.name


def render(
    job: Job, inputs: Inputs, output: Location | None, options: SubmitOptions, display: Display
) -> str:
    """The job file's text is in the manifest, so that one with no other local files can be applied."""
    submission = prepare(job, inputs, output, options, inline_code=True)
    cluster = submission.cluster
    with suppress(KubereduceError):  # a manifest can be written with no cluster in reach
        cluster = cluster or find_cluster(None, submission.namespace).name
    if submission.shipment.files:
        display.say(f"Local files are not uploaded, so nothing is under {submission.shipment.folder}.")
    manifest = submission.manifest(cluster or submission.spec.cluster)
    return yaml.dump(manifest, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


class _ResultInCluster(Result):
    """A plain `dfs://` path would mean the default cluster, which need not be the job's."""

    def __init__(self, summary: Summary, spec: JobSpec, cluster: Cluster) -> None:
        super().__init__(summary, spec.output.path, spec.output.format, spec)
        self._cluster = cluster

    def _pairs(self) -> Iterator[tuple[Any, Any]]:
        with tempfile.TemporaryDirectory(prefix="kubereduce-") as folder:
            with self._cluster.connect() as connection:
                source = normalize(self.output.removeprefix("dfs://"))
                launch.download(Client(connection), source, Path(folder), Display())
            yield from Result(self.summary, folder, self._format, self._spec)._pairs()


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        if "\n" in value:
            style = "|"
        elif tag.endswith(":str") and (value[:1] in "0123456789+-." or value.lower() in ("y", "n")):
            style = '"'  # kubectl reads 1e3 and y as a number and a bool, where PyYAML would not
        return super().represent_scalar(tag, value, style)
