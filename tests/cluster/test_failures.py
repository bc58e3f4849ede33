"""A job gives the same answer when its workers and its master are killed or paused."""

from contextlib import closing

from kubereduce.dev import DevCluster, Settings
from kubereduce.dfs.filesystem import DFSFileSystem
from kubereduce.rpc import jobs
from tests.cluster.harness import Operator, read_output, scratch_of, wait_for

NUMBERS = [str(number) for number in range(1000, 1400)]
FOUR_SPLITS = {"splitSize": 500}


def apply_to_numbers(operator, dfs, folder, gates, code, **fields):
    dfs.pipe_file(f"{folder}/in.txt", "".join(f"{number}\n" for number in NUMBERS).encode())
    fields |= FOUR_SPLITS | {"params": gates.params, "maxAttempts": 1}
    return operator.apply(gates.code(code), [f"{folder}/in.txt"], f"{folder}/out", **fields)


def test_random_keys_count_once_when_a_worker_dies_after_one_reducer(operator, dfs, dfs_folder, gates):
    code = """
    import random
    from kubereduce import Step

    def mapper(offset, line):
        task.count("mapped")
        yield random.SystemRandom().randrange(2), line

    def reducer(key, lines):
        if key == 1:
            gate("last-reducer")
        for line in lines:
            yield line, None

    steps = [Step(mapper=mapper, reducer=reducer, partitioner=lambda key, n: key)]
    """
    job = apply_to_numbers(operator, dfs, dfs_folder, gates, code, reducers=2)
    doomed = job.worker("a")
    gates.reached("last-reducer")
    job.until(lambda status: status.reduces.done == 1, "the first reducer")
    dfs.pipe_file(f"{dfs_folder}/in.txt", b"written after the job began\n")

    doomed.kill()
    gates.open("last-reducer")
    job.worker("b")

    assert job.completes().counters == {"mapped": len(NUMBERS)}
    assert sorted(read_output(dfs, f"{dfs_folder}/out")) == [(number,) for number in NUMBERS]
    assert {each.index for each in job.attempts("reduce", "superseded")} == {0}


def test_a_paused_attempt_that_wakes_after_another_won_changes_nothing(operator, dfs, dfs_folder, gates):
    code = """
    def mapper(offset, line):
        if POD == "a" and int(line) >= 1100:
            gate("slow")
        task.count("mapped")
        yield line, None
    """
    job = apply_to_numbers(operator, dfs, dfs_folder, gates, code)
    slow = job.worker("a")
    gates.reached("slow")
    slow.pause()
    gates.open("slow")
    quick = job.worker("b")

    status = job.completes()
    slow.resume()

    assert (slow.exit_code(), quick.exit_code()) == (0, 0)
    assert status.counters == job.sync().counters == {"mapped": len(NUMBERS)}
    assert read_output(dfs, f"{dfs_folder}/out") == [(number,) for number in NUMBERS]
    wait_for(lambda: not scratch_of(dfs, job), "what the woken attempt wrote to go")


def test_a_stuck_attempt_gets_a_backup_and_a_stopped_pod_is_not_charged(operator, dfs, dfs_folder, gates):
    code = """
    def mapper(offset, line):
        if POD == "a" and line == "1100":
            gate("never")
        yield line, 1

    def reducer(line, ones):
        gate("reduce")
        yield line, sum(ones)
    """
    job = apply_to_numbers(operator, dfs, dfs_folder, gates, code, reducers=2)
    stuck = job.worker("a")
    gates.reached("never")
    job.worker("b")
    job.until(lambda status: status.reduces.running == 2, "both reducers")
    assert ("b", 1) in [(each.worker, each.index) for each in job.attempts("map", "won") if each.backup]

    stuck.process.terminate()
    assert stuck.exit_code() == 0
    gates.open("reduce")

    job.completes()
    assert sorted(read_output(dfs, f"{dfs_folder}/out")) == [(number, "1") for number in NUMBERS]
    assert [each.message for each in job.history().attempts if each.result == "failed"] == []


def test_a_new_master_carries_on_from_finished_tasks(tmp_path, gates, monkeypatch):
    code = """
    def mapper(offset, line):
        if line == "1000":
            print("before the crash")
        if line == "1200":
            gate("third-map")
        task.count("mapped")
        yield line[-1], 1

    def reducer(digit, ones):
        yield digit, sum(ones)
    """
    monkeypatch.setenv("KUBEREDUCE_DFS", str(tmp_path / "dev"))
    with (
        DevCluster(tmp_path / "dev", Settings(chunkservers=1, racks=1)) as dev,
        closing(Operator(dev, tmp_path)) as operator,
    ):
        dfs = DFSFileSystem(skip_instance_cache=True)
        cancelled = operator.apply("", ["/in"], "/never")
        operator.master.call(jobs.CANCEL_JOB, jobs.CancelJob(cancelled.uid, "Out of time."))
        suspended = operator.apply("", ["/in"], "/later")
        suspended.sync(suspend=True)
        job = apply_to_numbers(operator, dfs, "", gates, code)
        job.worker("a")
        gates.reached("third-map")
        job.until(lambda status: status.maps.done == 2, "two maps")

        dev.kill("master")
        gates.open("third-map")
        dev.start("master")

        listed = operator.master.call(jobs.WATCH_JOBS, jobs.WatchJobs()).jobs
        assert {(each.uid, each.phase) for each in listed if each.uid != job.uid} == {
            (cancelled.uid, "Failed"),
            (suspended.uid, "Suspended"),
        }
        assert cancelled.sync().message == "Out of time."
        assert job.completes().counters == {"mapped": len(NUMBERS)}
        assert read_output(dfs, "/out") == [(str(digit), "40") for digit in range(10)]
        news = operator.master.call(jobs.FOLLOW_JOB, jobs.FollowJob(job.uid))
        assert [entry.text for entry in news.entries] == ["before the crash\n"]
