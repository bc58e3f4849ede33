import threading
import weakref

import pytest

from kubereduce.rpc.threads import ElasticPool
from tests.storage.helpers import until


def threads_named(name):
    return sum(thread.name == name for thread in threading.enumerate())


def test_the_threads_of_a_burst_end_while_a_trickle_goes_on():
    pool, together = ElasticPool("burst", idle_seconds=0.5), threading.Barrier(50, timeout=60)
    waits = [pool.submit(together.wait) for _ in range(50)]
    assert sorted(each.result() for each in waits) == list(range(50))
    until(lambda: pool.submit(threads_named, "burst").result() <= 2)


def test_no_call_is_lost_to_a_thread_that_is_ending():
    pool = ElasticPool("brief", idle_seconds=0)
    assert [pool.submit(abs, -number).result(60) for number in range(1000)] == list(range(1000))


def test_a_call_that_fails_gives_its_error():
    with pytest.raises(ZeroDivisionError):
        ElasticPool("failing").submit(divmod, 1, 0).result(60)


def test_an_idle_thread_holds_nothing_of_its_last_call():
    request = threading.Event()
    held = weakref.ref(request)
    ElasticPool("idle", idle_seconds=600).submit(id, request).result(60)
    del request
    until(lambda: held() is None)
