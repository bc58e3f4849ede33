"""The master's side of jobs, with the test speaking for the operator and the workers."""

import threading
from unittest.mock import Mock

import pytest

from kubereduce.master.jobs.log import HEAD_BYTES, TAIL_BYTES
from kubereduce.master.jobs.sessions import Session
from kubereduce.rpc import jobs, workers
from kubereduce.rpc.errors import Refused
from kubereduce.scheduler.events import Finished, Start
from kubereduce.tasks import Failed, MapOutput, PlanTask, ReduceTask
from tests.cluster.harness import scratch_of, wait_for


class Speaker:
    def __init__(self, dev, job, pod):
        self.master, self.uid = dev.connection, job.uid
        self.worker = workers.Worker(f"{pod}@unix:/nowhere", "node-0", 1)
        self.session, self.received = "", 0

    def poll(self):
        reply = self.master.call(
            workers.POLL, workers.Poll(self.uid, self.worker, self.session, self.received)
        )
        self.received = len(reply.orders) + (self.received if reply.session == self.session else 0)
        self.session = reply.session
        return reply.orders

    def report(self, number, **fields):
        self.master.call(
            workers.REPORT, workers.Report(self.uid, self.worker.address, self.session, number, **fields)
        )


def log_of(operator, job):
    return "".join(
        each.text for each in operator.master.call(jobs.FOLLOW_JOB, jobs.FollowJob(job.uid)).entries
    )


def test_paths_of_a_manifest_become_urls(operator, dev):
    job = operator.apply("", ["books", "/a//b/*.txt", "dfs:///c", "s3://bucket/d"], "/out/")
    spec = dev.connection.call(workers.DESCRIBE_JOB, jobs.JobRef(job.uid)).setup.context.spec
    assert spec.input.paths == ["dfs:///books", "dfs:///a/b/*.txt", "dfs:///c", "s3://bucket/d"]
    assert spec.output.path == "dfs:///out"


@pytest.mark.parametrize(
    ("output", "fields", "cause"),
    [
        ("/out", {"files": ["/no/such/file.py"]}, "/no/such/file.py"),
        ("/out", {"files": ["/a/rates.csv", "/b/rates.csv"]}, "2 are named rates.csv"),
        ("/out", {"delimiter": ";;"}, "not one character"),
        ("/out/../up", {}, "may not contain '..'"),
        ("file:///tmp/out", {}, "would go with its pod"),
        ("/.scratch/", {}, "files of running jobs"),
        ("/.scratch/job-mine", {}, "files of running jobs"),
    ],
)
def test_a_job_that_cannot_work_fails_before_it_has_a_worker(operator, dfs, output, fields, cause):
    job = operator.apply("", ["/in"], output, **fields)
    assert cause in job.fails()
    assert not scratch_of(dfs, job)


def test_only_the_operator_starts_and_ends_jobs(operator, dev):
    job = operator.apply("", ["/in"], "/out")
    with pytest.raises(Refused):
        dev.connection.call(jobs.SYNC_JOB, job.request)
    with pytest.raises(Refused):
        dev.connection.call(jobs.FORGET_JOB, jobs.JobRef(job.uid))


def test_an_order_is_repeated_until_it_arrives_and_a_report_counts_once(operator, dev):
    job = operator.apply("", ["/in"], "/out", maxAttempts=2)
    worker = Speaker(dev, job, "a")
    (order,) = worker.poll()
    worker.received = 0
    assert worker.poll() == [order]

    for _ in range(2):
        failure = Finished(order.start.attempt, Failed("code", "Boom"))
        worker.report(1, prints=[jobs.LogEntry("plan", "once\n")], finished=[failure])

    assert log_of(operator, job) == "once\n"
    assert job.sync().phase == "Running"
    assert worker.poll()[0].start.attempt != order.start.attempt


def test_the_task_of_a_silent_worker_moves_and_its_late_word_is_ignored(operator, dev):
    job = operator.apply("", ["/in"], "/out", maxAttempts=1)
    silent, other = Speaker(dev, job, "a"), Speaker(dev, job, "b")
    (order,) = silent.poll()
    wait_for(lambda: other.poll() is not None and job.sync().workers == ["b"], "the worker to be given up")
    silent.report(1, finished=[Finished(order.start.attempt, Failed("code", "Late"))])

    assert [each.worker for each in job.attempts("plan", "running")] == ["b"]
    old_session = silent.session
    silent.poll()
    assert silent.session not in ("", old_session)


def test_a_pod_that_is_gone_gives_up_its_task_and_cannot_come_back(operator, dev):
    job = operator.apply("", ["/in"], "/out")
    gone = Speaker(dev, job, "a")
    gone.poll()
    operator.master.call(jobs.WORKER_GONE, jobs.WorkerGone(job.uid, "a"))

    assert Speaker(dev, job, "b").poll()[0].start.task == PlanTask(1)
    gone.poll()
    assert gone.session == ""


def test_a_flood_of_prints_keeps_its_start_and_its_end(operator, dev):
    job = operator.apply("", ["/in"], "/out")
    worker = Speaker(dev, job, "a")
    worker.poll()
    lines = [f"line {number}\n" for number in range(300_000)]
    worker.report(1, prints=[jobs.LogEntry("plan", "".join(lines))])
    while_running = log_of(operator, job)
    operator.master.call(jobs.CANCEL_JOB, jobs.CancelJob(job.uid, "Enough."))

    kept = log_of(operator, job)
    assert kept == while_running
    assert len(kept) < 1.1 * (HEAD_BYTES + TAIL_BYTES)
    start, _, end = kept.partition("Lines are left out here: the log keeps only its start and its end.\n")
    assert start == "".join(lines[: start.count("\n")])
    assert end == "".join(lines[-end.count("\n") :])


def test_a_watch_wakes_when_a_job_ends_and_late_files_are_swept(operator, dfs):
    job = operator.apply("", ["/in"], "/out")
    dfs.pipe_file(f"/.scratch/job-{job.uid}/early", b"x")
    before = operator.master.call(jobs.WATCH_JOBS, jobs.WatchJobs())
    operator.master.call(jobs.CANCEL_JOB, jobs.CancelJob(job.uid, "Out of time."))

    after = operator.master.call(jobs.WATCH_JOBS, jobs.WatchJobs(before.version, wait_seconds=10))
    assert after.version != before.version
    assert [each.phase for each in after.jobs if each.uid == job.uid] == ["Failed"]
    assert not scratch_of(dfs, job)
    dfs.pipe_file(f"/.scratch/job-{job.uid}/late", b"x")
    wait_for(lambda: not scratch_of(dfs, job), "the sweep")


def test_uploads_stay_until_the_last_job_that_names_them_is_deleted(operator, dfs, dfs_folder):
    uploads = f"/.scratch/submit-{dfs_folder.strip('/')}"
    dfs.pipe_file(f"{uploads}/input/data.txt", b"x")
    first, second = (operator.apply("", [f"dfs://{uploads}/input/data.txt"], "/out") for _ in range(2))

    first.forget()
    assert dfs.exists(uploads)
    second.forget()
    assert not dfs.exists(uploads)


def test_a_watch_tells_only_of_the_jobs_that_changed(operator):
    kept = operator.apply("", ["/in"], "file:///refused")
    first = operator.master.call(jobs.WATCH_JOBS, jobs.WatchJobs())
    new = operator.apply("", ["/in"], "/out")
    second = operator.master.call(jobs.WATCH_JOBS, jobs.WatchJobs(first.version))

    assert (first.whole, kept.uid in {each.uid for each in first.jobs}) == (True, True)
    assert (second.whole, [each.uid for each in second.jobs]) == (False, [new.uid])


def test_reduce_orders_that_would_not_fit_one_message_come_in_several():
    outputs = [MapOutput("map-0-00000-1-1", f"{'p' * 63}@10.244.100.100:7000")] * 100_000
    session = Session("only", threading.RLock())
    with session.changed:
        for index in range(16):
            session.send(workers.Order(start=Start("a", f"reduce-{index}", ReduceTask(0, index, outputs))))
        replies = [session.take(received, Mock()) for received in range(16)]
    assert [order.start.task.index for (order,) in replies] == list(range(16))
