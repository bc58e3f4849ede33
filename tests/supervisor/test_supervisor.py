"""The supervisor as a worker pod uses it, with real processes."""

from collections import defaultdict
from contextlib import ExitStack
from queue import SimpleQueue

import psutil
import pytest

from kubereduce.engine.mapoutput import output_path
from kubereduce.engine.workplace import OutputsLost
from kubereduce.scheduler.events import Finished, Progressed
from kubereduce.sizes import MIB
from kubereduce.spec import Code, Input, JobSpec, Output
from kubereduce.supervisor.supervisor import Supervisor
from kubereduce.tasks import Done, FetchFailed, JobContext, MapOutput, MapTask, Piece, ReduceTask, Split
from tests.local.running import wait_until

# Each input line is a statement for the mapper to run.
JOB = """
import os, time

def mapper(offset, line):
    exec(line)
    yield 1, 1

def reducer(key, values):
    yield key, sum(values)
"""


class FarAway:
    def __init__(self, job, folder):
        pass

    def fetch(self, outputs, partition, copies):
        raise OutputsLost(outputs)

    def account(self, task, stats):
        stats.locality = {"remote": stats.bytes_in}


class Pod:
    def __init__(self, folder, slots, **options):
        self.folder, self.events, self.prints = folder, SimpleQueue(), defaultdict(bytes)
        spec = JobSpec(Input(["/in"]), Output(str(folder / "out")), Code(python=JOB))
        job = JobContext("job", spec, str(folder / "scratch"))
        self.supervisor = Supervisor(
            job, folder, slots, on_event=self.events.put, on_print=self.note, **options
        )

    def note(self, attempt, lines):
        self.prints[attempt] += lines

    def map(self, attempt, statement):
        path = self.folder / f"{attempt}.txt"
        size = path.write_text(statement)
        self.supervisor.start(attempt, MapTask(0, 0, Split([Piece(str(path), "text", 0, size, size)]), 1))

    def next(self, kind=Finished):
        while not isinstance(event := self.events.get(timeout=120), kind):
            pass
        return event


@pytest.fixture
def start_pod(tmp_path):
    def start(slots=1, **options):
        pod = Pod(tmp_path, slots, **options)
        stack.enter_context(pod.supervisor)
        return pod

    with ExitStack() as stack:
        yield start


def test_prints_are_kept_by_attempt_and_come_before_the_outcome(start_pod):
    pod = start_pod()
    pod.map("first", "print('x' * 50_000); os.write(2, b'no line end')")
    pod.next()
    assert pod.prints == {"first": b"x" * 50_000 + b"\nno line end\n"}
    pod.map("second", "os.system('echo child')")
    pod.next()
    assert pod.prints["second"] == b"child\n"


def test_a_cancelled_attempt_stops_with_its_commands_and_its_slot_works_again(start_pod):
    pod = start_pod()
    pod.map("stuck", "os.system('echo $$; exec sleep 999')")
    wait_until(lambda: pod.prints["stuck"])
    command = psutil.Process(int(pod.prints["stuck"]))
    assert pod.next(Progressed).attempt == "stuck"
    pod.supervisor.cancel("stuck")
    assert not (pod.folder / "stuck").exists()
    wait_until(lambda: has_ended(command))
    pod.map("next", "pass")
    finished = pod.next()
    assert (finished.attempt, type(finished.outcome)) == ("next", Done)
    assert output_path(pod.folder, "next").exists()
    pod.supervisor.release(["next"])
    assert not output_path(pod.folder, "next").exists()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_past_the_total_memory_only_the_largest_task_is_ended(start_pod):
    pod = start_pod(2, total_memory=300 * MIB)
    pod.map("modest", "while not os.path.exists('go'): time.sleep(0.02)")
    pod.map("greedy", "hog = b'x' * 300 * 2**20; time.sleep(999)")
    finished = pod.next()
    assert (finished.attempt, finished.outcome.cause) == ("greedy", "memory")
    (pod.folder / "work/go").touch()
    assert isinstance(pod.next().outcome, Done)


def test_a_site_fetches_and_accounts(start_pod, pytestconfig):
    pod = start_pod(
        site="tests.supervisor.test_supervisor:FarAway", import_paths=[str(pytestconfig.rootpath)]
    )
    pod.map("map", "pass")
    assert pod.next().outcome.stats.locality == {"remote": 4}
    outputs = [MapOutput(f"map-{number}", "gone") for number in range(10_000)]  # more than a pipe holds
    pod.supervisor.start("reduce", ReduceTask(0, 0, outputs))
    assert pod.next().outcome == FetchFailed(outputs)
