"""`python -m kubereduce.worker`. It exits 0 when its job needs it no more, and on SIGTERM."""

import argparse
import os
import signal
import sys
from pathlib import Path

from kubereduce import logs, names
from kubereduce.connect import from_environment
from kubereduce.errors import KubereduceError
from kubereduce.metrics import PORT
from kubereduce.metrics import worker as metrics
from kubereduce.rpc.connection import Connection
from kubereduce.rpc.jobs import JobRef
from kubereduce.rpc.server import Server
from kubereduce.rpc.workers import DESCRIBE_JOB, SETUP_FAILED, SetupFailed, Worker
from kubereduce.tasks import JobContext
from kubereduce.worker import shuffle
from kubereduce.worker.agent import Agent, call_patiently
from kubereduce.worker.environment import prepare_environment

log = logs.Log("kubereduce.worker")


def work(socket: str | None) -> None:
    uid, pod, root = os.environ["KUBEREDUCE_JOB"], os.environ["POD_NAME"], Path(os.environ["KUBEREDUCE_WORK"])
    address = f"{pod}@unix:{socket}" if socket else names.own_address(names.RPC_PORT)
    worker = Worker(address, os.environ["KUBEREDUCE_NODE"], int(os.environ["KUBEREDUCE_SLOTS"]))
    metrics.SLOTS.set(worker.slots)
    if not socket:
        cluster, job = os.environ["KUBEREDUCE_CLUSTER"], os.environ["KUBEREDUCE_JOB_NAME"]
        metrics.serve(PORT, cluster, job, ready=lambda: True)
    master = from_environment()
    setup = call_patiently(master, DESCRIBE_JOB, JobRef(uid)).setup
    if setup is None:
        return
    folder = root / "tasks"
    folder.mkdir(parents=True, exist_ok=True)
    listen = f"unix:{socket}" if socket else names.any_address(names.RPC_PORT)
    server = Server(listen, master.credentials, [shuffle.route(uid, folder)]).start()
    try:
        Agent(master, prepare_environment(root, setup, address), worker).run(folder)
    except KubereduceError as error:
        master.call(SETUP_FAILED, SetupFailed(uid, pod, str(error)))
        raise
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        server.stop()
        _discard_staging(master, setup.context)


def _discard_staging(master: Connection, job: JobContext) -> None:
    """The master clears up in the DFS, but holds no credentials for an object store."""
    if job.spec.output.path.startswith("dfs://"):
        return
    try:
        if master.call(DESCRIBE_JOB, JobRef(job.id), timeout=1, patience=0).ended:
            from kubereduce.formats.publish import discard

            os.environ.update(job.spec.env)
            discard(job)
    except Exception as error:
        log.warning("staged files may be left", output=job.spec.output.path, cause=str(error))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m kubereduce.worker")
    parser.add_argument("--socket", help="outside a pod: serve map output here, and serve no metrics")
    socket = parser.parse_args().socket
    logs.configure()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        work(socket)
    except KeyboardInterrupt:
        log.info("stopped")
    except KubereduceError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    code = main()
    sys.stderr.flush()
    os._exit(code)  # a thread may still be calling a master that does not answer
