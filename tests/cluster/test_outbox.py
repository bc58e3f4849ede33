"""What a worker tells the master of its tasks."""

from kubereduce.scheduler.events import Finished
from kubereduce.sizes import KIB
from kubereduce.tasks import Done, Failed, PlanTask
from kubereduce.worker.outbox import Outbox


def outbox_running(attempt):
    outbox = Outbox("job", "worker")
    outbox.begin_session("first")
    outbox.expect(attempt, PlanTask(1))
    return outbox


def test_a_flood_of_prints_is_cut_but_its_end_and_the_traceback_arrive():
    outbox = outbox_running("a")
    for number in range(100_000):
        outbox.add_print("a", b"line %d \xff\n" % number)
    outbox.add_event(Finished("a", Failed("code", "Boom")))

    prints, failure = outbox.take().prints
    assert prints.text.startswith("Lines are left out here")
    assert prints.text.endswith("line 99999 \\xff\n")
    assert len(prints.text) < 300 * KIB
    assert (failure.source, failure.text, failure.failure) == ("plan", "Boom\n", True)


def test_an_attempt_of_an_earlier_session_is_not_reported():
    outbox = outbox_running("old")
    assert outbox.begin_session("second") == ["old"]
    outbox.expect("new", PlanTask(1))
    for attempt in ("old", "new"):
        outbox.add_event(Finished(attempt, Done()))

    report = outbox.take()
    assert (report.session, report.finished) == ("second", [Finished("new", Done())])
