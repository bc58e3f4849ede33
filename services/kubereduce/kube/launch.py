"""A submission's life on the cluster: upload, create, follow, bring back, clean up."""

import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

from kubereduce.dfs.client import transfer
from kubereduce.dfs.client.session import Client
from kubereduce.dfs.messages import Remove
from kubereduce.errors import JobFailed, KubereduceError
from kubereduce.formats.interface import InputError
from kubereduce.formats.publish import SUCCESS, discard, publish, staging_path
from kubereduce.kube.cluster import Cluster
from kubereduce.kube.job import ClusterJob
from kubereduce.kube.submission import Submission
from kubereduce.rpc.files import REMOVE
from kubereduce.rpc.jobs import JobNews
from kubereduce.scheduler.history import Summary
from kubereduce.tasks import Part

_CLEAN_UP_SECONDS = 10.0


class Display:
    """What a person is told along the way, on standard error. The command line adds progress bars."""

    def say(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)

    def started(self, job: ClusterJob) -> None:
        pass

    def news(self, news: JobNews) -> None:
        for entry in news.entries:
            if not entry.failure:  # the one failure that matters is the job's error
                self.say(entry.text.removesuffix("\n"))

    def transfer(self, action: str, size: int) -> AbstractContextManager[Callable[[int], object]]:
        return nullcontext(lambda _: None)


def detach(submission: Submission, cluster: Cluster, display: Display) -> None:
    with _started(submission, cluster, display) as (job, _):
        display.say(_whereabouts(f"Started {job.name}.", submission, cluster))


def run_to_end(submission: Submission, cluster: Cluster, display: Display) -> Summary:
    with _started(submission, cluster, display) as (job, client):
        try:
            display.started(job)
            for news in job.follow(client.connection):
                display.news(news)
            if news.summary.phase != "Complete":
                raise JobFailed(news.summary.error)
            if submission.local_output:
                _bring_back(submission, client, display)
        except JobFailed:
            _clean_up(submission, job, client, display)
            raise
        except BaseException:
            display.say(_whereabouts(f"The job {job.name} stays on the cluster.", submission, cluster))
            raise
        _clean_up(submission, job, client, display)
        return news.summary


def download(client: Client, folder: str, target: Path, display: Display) -> list[Part]:
    """Fetches an output folder, less its mark of success."""
    entries = client.entries(folder, recursive=True, chunks=True)
    files = {entry.path.removeprefix(f"{folder}/"): entry for entry in entries if not entry.is_folder}
    files.pop(SUCCESS, None)
    target.mkdir(parents=True, exist_ok=True)
    with display.transfer("download", sum(entry.size for entry in files.values())) as progress:
        transfer.get(client, [(entry, str(target / name)) for name, entry in files.items()], progress)
    return [Part(str(target / name), name, entry.size) for name, entry in files.items()]


@contextmanager
def _started(
    submission: Submission, cluster: Cluster, display: Display
) -> Iterator[tuple[ClusterJob, Client]]:
    job = ClusterJob(cluster.api, submission.manifest(cluster.name), display.say)
    job.check()
    with cluster.connect() as connection:
        client = Client(connection)
        _check_vacant(submission, client)
        _upload(submission, client, display)
        try:
            job.create()
        except KubereduceError:  # refused; after anything else, the job may exist and need its files
            _remove_uploads(submission, client)
            raise
        yield job, client


def _check_vacant(submission: Submission, client: Client) -> None:
    """The job checks this too, but only after an upload that may take hours."""
    output = submission.spec.output.path
    if output.startswith("/") and not submission.spec.overwrite and any(client.lookup([output])):
        raise JobFailed(f"the output dfs://{output} already exists; pass --overwrite to replace it")


def _upload(submission: Submission, client: Client, display: Display) -> None:
    """No file appears until all are stored, so an upload that is interrupted leaves nothing."""
    shipment = submission.shipment
    pairs = [(source, target) for target, source in shipment.files.items()]
    try:
        with display.transfer("upload", sum(Path(source).stat().st_size for source, _ in pairs)) as progress:
            transfer.put(client, pairs, overwrite=False, progress=progress)
    except OSError as error:
        raise KubereduceError(f"Cannot upload the job's files: {error}") from None
    client.make_folders(shipment.folders)


def _bring_back(submission: Submission, client: Client, display: Display) -> None:
    """The output appears whole or not at all, by the same steps as after a local run."""
    local = submission.local_view()
    try:
        fetched = Path(staging_path(local), "fetched")
        publish(local, download(client, submission.spec.output.path, fetched, display))
    except (InputError, OSError) as error:
        raise KubereduceError(f"The job is complete, but its result did not get here: {error}") from None
    finally:
        discard(local)


def _clean_up(submission: Submission, job: ClusterJob, client: Client, display: Display) -> None:
    try:
        if not submission.named:
            job.delete()
    except KubereduceError as error:
        display.say(f"Could not delete the job {job.name}: {error}")
    _remove_uploads(submission, client)


def _remove_uploads(submission: Submission, client: Client) -> None:
    request = Remove([submission.shipment.folder], recursive=True, missing_ok=True)
    with suppress(KubereduceError):  # the master sweeps what is left
        client.connection.call(REMOVE, request, patience=_CLEAN_UP_SECONDS)


def _whereabouts(opening: str, submission: Submission, cluster: Cluster) -> str:
    namespace, output = f"-n {cluster.api.namespace}", submission.spec.output.path
    where = f"--cluster {cluster.name} {namespace}"
    result = f"kubereduce fs get {where} {shlex.quote(output)} ." if output.startswith("/") else output
    return (
        f"{opening}\n"
        f"  Follow it:   kubereduce job logs {submission.name} -f {where}\n"
        f"  Its result:  {result}\n"
        f"  Delete it:   kubectl delete mapreducejob {submission.name} {namespace}"
    )
