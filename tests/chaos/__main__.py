"""Work with known answers goes on while a seeded schedule breaks the cluster. README.md has the rules."""

import argparse
import faulthandler
import os
import random
import signal
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from kubereduce.dfs.messages import EmptyTrash
from kubereduce.rpc.files import EMPTY_TRASH
from tests.chaos import resources, schedule
from tests.chaos.cluster import CHUNKSERVERS, Cluster, PatientSite
from tests.chaos.faults import Faults
from tests.chaos.files import Ledger
from tests.chaos.jobs import SHAPES, Jobs
from tests.chaos.pod_logs import PodLogs
from tests.chaos.record import Record
from tests.e2e.sites import wait_for

_ENDING_SECONDS = 1000  # longer than a job may take


@contextmanager
def repeating(record, chores):
    """`chores` has a function and the pause after it, by name. Each gets a thread."""
    stop = threading.Event()

    def repeat(name, chore, pause):
        while not stop.is_set():
            with record.watching(name, may_be_refused=True):
                chore()
            stop.wait(pause)

    threads = [
        threading.Thread(target=repeat, name=name, args=(name, *chore), daemon=True)
        for name, chore in chores.items()
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
    for thread in threads:
        thread.join(_ENDING_SECONDS)
        if thread.is_alive():
            faulthandler.dump_traceback()
            record.violation(f"{thread.name} hangs")


def workloads(cluster, ledger, jobs, seed):
    return {
        "job": (partial(jobs.run, random.Random(f"{seed} job")), 1),
        "put": (partial(ledger.put, random.Random(f"{seed} put")), 1),
        "read": (partial(ledger.read, random.Random(f"{seed} read")), 0.5),
        "append": (partial(ledger.append, cluster.dfs, "pod"), 1),
        "append through port-forwards": (partial(ledger.append, cluster.laptop, "laptop"), 3),
        "read of the log": (ledger.read_log, 5),
    }


def rest(cluster, ledger, record):
    """Checks a cluster that has no work, and returns what its servers hold."""
    with record.watching("at rest"):
        cluster.wait_healed()
    with record.watching("the audit"):
        ledger.audit()
        cluster.site.kubereduce("fs", "fsck", "--verify")
    with record.watching("at rest"):
        cluster.dfs.client.call(EMPTY_TRASH, EmptyTrash())
        cluster.wait_until("leftovers to go", partial(resources.leftovers, cluster))
    with record.watching("the harness, to measure"):
        servers = resources.measure(cluster)
        record.say("\n  ".join(["at rest:", *map(str, servers)]))
        return servers
    return []


def storm(faults, record, seed, seconds):
    """The last third spares the leader and the operator, so that they grow old."""
    start = time.monotonic()
    for faults.spare_heads, share in ((False, 2 / 3), (True, 1)):
        for round_ in schedule.rounds(seed, faults.spare_heads):
            if time.monotonic() - start >= share * seconds:
                break
            with record.watching(f"after {' and '.join(map(str, round_.faults))}"):
                faults.play(round_)
    faults.resize(CHUNKSERVERS)


def run(site, folder, seed, seconds):
    cluster, logs = Cluster(site, folder), PodLogs(site.namespace, folder / "logs")
    record = Record(folder, cluster.describe)
    ledger = Ledger(cluster.dfs, record)
    work = workloads(cluster, ledger, Jobs(site, cluster.dfs, record), seed)
    with repeating(record, {"the harness, to keep logs": (logs.collect, 2)}):
        record.say("warming up, with no faults")
        with repeating(record, work), record.watching("warming up"):
            wait_for("a job of each shape", lambda: record.counts["jobs"] >= len(SHAPES), _ENDING_SECONDS)
        before = rest(cluster, ledger, record)
        with repeating(record, work), record.watching("the harness"):
            storm(Faults(cluster, record), record, seed, seconds)
        for problem in resources.growth(before, rest(cluster, ledger, record), least_age=seconds / 4):
            record.violation(problem)
    for problem, line in logs.tracebacks():
        record.violation(problem, line)
    print(f"Seed {seed}; logs and evidence are in {folder}\n{record.summary()}", flush=True)
    return bool(record.violations)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60, help="of faults")
    parser.add_argument("--seed", type=int, default=random.randrange(1_000_000))
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that broken nodes are mended
    folder = Path(tempfile.mkdtemp(prefix="chaos-"))
    with PatientSite(os.environ["E2E_IMAGE"]) as site:
        print(
            f"Seed {options.seed}, namespace {site.namespace}; logs and evidence go to {folder}", flush=True
        )
        return run(site, folder, options.seed, 60 * options.minutes)


if __name__ == "__main__":
    sys.exit(main())
