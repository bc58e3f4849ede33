"""Does the operator's part on `kubereduce dev`: gives the master a job, and starts worker processes."""

import os
import signal
import subprocess
import sys
import textwrap
import time
import uuid
from contextlib import suppress

import msgspec
import psutil
from msgspec.structs import replace

from kubereduce.devfolder import DevFolder
from kubereduce.rpc import jobs
from kubereduce.rpc.connection import Connection
from kubereduce.rpc.methods import Role
from kubereduce.scheduler.history import History
from kubereduce.spec import JobSpec

PATIENCE_SECONDS = 120


def wait_for(condition, what):
    give_up = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < give_up, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


class Operator:
    def __init__(self, dev, folder):
        self.dev, self.folder = dev, folder
        self.places = DevFolder(dev.folder)
        self.master = Connection([self.places.address("master")], self.places.credentials(Role.OPERATOR))
        self.jobs, self.workers = [], []

    def apply(self, python, inputs, output, /, *, slots=1, requirements="", **fields):
        spec = {
            "input": {"paths": inputs},
            "output": {"path": output},
            "code": {"python": textwrap.dedent(python)},
        }
        uid = str(uuid.uuid4())
        spec = msgspec.convert(spec | fields, JobSpec)
        self.jobs.append(Job(self, jobs.SyncJob(uid, f"job-{uid[:8]}", spec, slots, requirements)))
        self.jobs[-1].sync()
        return self.jobs[-1]

    def close(self):
        for worker in self.workers:
            worker.kill()
        for job in self.jobs:
            job.forget()
        self.master.close()


class Job:
    def __init__(self, operator, request):
        self.operator, self.request = operator, request
        self.uid, self.name = request.uid, request.name

    def sync(self, **changes):
        self.request = replace(self.request, **changes)
        return self.operator.master.call(jobs.SYNC_JOB, self.request)

    def forget(self):
        self.operator.master.call(jobs.FORGET_JOB, jobs.JobRef(self.uid))

    def worker(self, pod, node="node-0", slots=1):
        self.operator.workers.append(Worker(self, pod, node, slots))
        return self.operator.workers[-1]

    def until(self, condition, what):
        def reached():
            status = self.sync()
            assert condition(status) or not status.finished, f"no {what}: {status}"
            return condition(status) and status

        return wait_for(reached, what)

    def completes(self):
        return self.until(lambda status: status.phase == "Complete", "completion")

    def fails(self):
        return self.until(lambda status: status.phase == "Failed", "failure").message

    def history(self):
        packed = self.operator.master.call(jobs.READ_HISTORY, jobs.JobRef(self.uid))
        return History.unpack(packed.data)

    def attempts(self, kind, result):
        return [each for each in self.history().attempts if (each.kind, each.result) == (kind, result)]


class Worker:
    def __init__(self, job, pod, node, slots):
        places = job.operator.places
        self.folder = job.operator.folder / f"{job.name}-{pod}"
        socket = places.socket(f"{job.name}-{pod}")
        self.address = f"{pod}@unix:{socket}"
        variables = {
            "POD_NAME": pod,
            "KUBEREDUCE_JOB": job.uid,
            "KUBEREDUCE_NODE": node,
            "KUBEREDUCE_SLOTS": str(slots),
            "KUBEREDUCE_WORK": str(self.folder),
        }
        self.process = subprocess.Popen(
            [sys.executable, "-m", "kubereduce.worker", f"--socket={socket}"],
            env=os.environ | places.environment(Role.CLIENT) | variables,
        )
        self._paused = []

    def exit_code(self):
        return self.process.wait(PATIENCE_SECONDS)

    def pause(self):
        self._paused = self._family()
        _signal(self._paused, signal.SIGSTOP)

    def resume(self):
        _signal(self._paused, signal.SIGCONT)

    def kill(self):
        if self.process.poll() is None:
            _signal(self._family(), signal.SIGKILL)
        self.process.wait()

    def _family(self):
        process = psutil.Process(self.process.pid)
        return [process, *process.children(recursive=True)]


def _signal(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


class Gates:
    """Holds a task at a known point: the job's code calls `gate(name)`, which waits to be opened."""

    CODE = """
import os, pathlib, time
from kubereduce import task

POD = os.environ["POD_NAME"]

def gate(name):
    folder = pathlib.Path(task.params["gates"])
    (folder / f"{name}.{POD}.reached").write_text(str(os.getpid()))
    while not (folder / f"{name}.open").exists():
        time.sleep(0.02)
"""

    def __init__(self, folder):
        self.folder = folder
        self.params = {"gates": str(folder)}

    def code(self, text):
        return self.CODE + textwrap.dedent(text)

    def reached(self, name):
        """The pod whose task stands at the gate."""
        found = wait_for(lambda: list(self.folder.glob(f"{name}.*.reached")), f"a task at the gate {name}")
        return found[0].name.split(".")[1]

    def open(self, name):
        (self.folder / f"{name}.open").touch()


def read_output(dfs, folder):
    assert dfs.exists(f"{folder}/_SUCCESS")
    text = b"".join(dfs.cat_file(part) for part in sorted(dfs.glob(f"{folder}/part-*"))).decode()
    return [tuple(line.split("\t")) for line in text.splitlines()]


def scratch_of(dfs, job):
    dfs.invalidate_cache()
    return dfs.exists(f"/.scratch/job-{job.uid}")
