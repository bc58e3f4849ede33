import queue
import threading

from kubereduce_operator.work_queue import Key, WorkQueue

KEY, OTHER = Key("space", "a"), Key("space", "b")


def test_changes_during_a_pass_give_one_more_pass_after_it_and_hold_up_no_other_resource():
    began, go_on, work = queue.Queue(), threading.Event(), WorkQueue()

    def run(key):
        began.put(key)
        if key == KEY:
            go_on.wait()

    work.start(run, threads=3)
    work.add(KEY)
    assert began.get(timeout=60) == KEY
    for key in (KEY, KEY, KEY, OTHER):
        work.add(key)
    assert began.get(timeout=60) == OTHER
    go_on.set()
    assert began.get(timeout=60) == KEY
    work.add(OTHER, delay=0.05)
    assert began.get(timeout=60) == OTHER


def test_a_pass_that_fails_is_tried_again_and_an_event_does_not_wait_for_the_timer():
    results, ended, work = iter([None, 3600, 3600]), queue.Queue(), WorkQueue()

    def run(key):
        if (delay := next(results)) is None:
            raise ConnectionError
        ended.put(key)
        return delay

    work.start(run, threads=1)
    for _ in range(2):
        work.add(KEY)
        assert ended.get(timeout=60) == KEY
