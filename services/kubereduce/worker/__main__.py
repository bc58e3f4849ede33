"""`python -m kubereduce.worker`. It exits 0 when its job needs it no more, and on SIGTERM."""

import argparse
import os
import sys
from contextlib import suppress
from pathlib import Path

from kubereduce import logs, names
from kubereduce.connect import from_environment
from kubereduce.errors import KubereduceError
from kubereduce.metrics import PORT
from kubereduce.metrics import worker as metrics
from kubereduce.rpc.connection import Connection
from kubereduce.rpc.jobs import FOLLOW_JOB, FollowJob, JobRef, UnknownJob
from kubereduce.rpc.server import Server
from kubereduce.rpc.workers import DESCRIBE_JOB, SETUP_FAILED, SetupFailed, Worker
from kubereduce.tasks import JobContext
from kubereduce.worker import shuffle
from kubereduce.worker.agent import Agent, call_patiently
from kubereduce.worker.environment import prepare_environment
from kubereduce.worker.lifetime import Lifetime, Stopped

log = logs.Log("kubereduce.worker")

_DELETION_SECONDS = 3.0  # a deleted job's pods may be told before its master is
_END_OF_LOG = (sys.maxsize, 0)


def work(socket: str | None, lifetime: Lifetime) -> None:
    uid, pod, root = os.environ["KUBEREDUCE_JOB"], os.environ["POD_NAME"], Path(os.environ["KUBEREDUCE_WORK"])
    address = f"{pod}@unix:{socket}" if socket else names.own_address(names.RPC_PORT)
    worker = Worker(address, os.environ["KUBEREDUCE_NODE"], int(os.environ["KUBEREDUCE_SLOTS"]))
    metrics.SLOTS.set(worker.slots)
    if not socket:
        cluster, job = os.environ["KUBEREDUCE_CLUSTER"], os.environ["KUBEREDUCE_JOB_NAME"]
        metrics.serve(PORT, cluster, job, ready=lambda: True)
    master = from_environment()
    setup = lifetime.run(lambda: call_patiently(master, DESCRIBE_JOB, JobRef(uid))).setup
    if setup is None:
        return
    folder = root / "tasks"
    folder.mkdir(parents=True, exist_ok=True)
    listen = f"unix:{socket}" if socket else names.any_address(names.RPC_PORT)
    # It ends with the process. To stop it would be to wait for the workers that fetch from it.
    Server(listen, master.credentials, [shuffle.route(uid, folder)]).start()
    try:
        context = lifetime.run(lambda: prepare_environment(root, setup, address))
        Agent(master, context, worker).run(folder, lifetime)
    except KubereduceError as error:
        with suppress(KubereduceError):
            master.call(SETUP_FAILED, SetupFailed(uid, pod, str(error)), patience=10)
        raise
    finally:
        _discard_staging(master, setup.context)


def _discard_staging(master: Connection, job: JobContext) -> None:
    """The master clears up in the DFS, but holds no credentials for an object store."""
    if job.spec.output.path.startswith("dfs://"):
        return
    try:
        if _has_ended(master, job.id):
            from kubereduce.formats.publish import discard

            os.environ.update(job.spec.env)
            discard(job)
    except Exception as error:
        log.warning("staged files may be left", output=job.spec.output.path, cause=str(error))


def _has_ended(master: Connection, uid: str) -> bool:
    try:
        news = master.call(FOLLOW_JOB, FollowJob(uid, _END_OF_LOG, _DELETION_SECONDS), timeout=10, patience=0)
    except UnknownJob:
        return True
    return news.summary.ended is not None


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m kubereduce.worker")
    parser.add_argument("--socket", help="outside a pod: serve map output here, and serve no metrics")
    socket = parser.parse_args().socket
    logs.configure()
    status = 1
    try:
        with suppress(Stopped):
            work(socket, Lifetime())
        status = 0
    except KubereduceError as error:
        print(error, file=sys.stderr, flush=True)
    except Exception:
        log.exception("worker exits")
    finally:
        os._exit(status)  # a plain exit would wait for threads, and one may be calling a master for ever


if __name__ == "__main__":
    main()
