"""Work in batches and on threads, for a caller who must stay open to Ctrl-C."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

from kubereduce.dfs.messages import MAX_BATCH

T = TypeVar("T")
Result = TypeVar("Result")


def batches(items: Sequence[T], count: int = MAX_BATCH) -> Iterator[list[T]]:
    return (list(items[start : start + count]) for start in range(0, len(items), count))


def grouped(items: Iterable[T], size_of: Callable[[T], int], count: int, size: int) -> Iterator[list[T]]:
    """Batches of at most this count and size. A larger item is alone in its batch."""
    batch: list[T] = []
    total = 0
    for item in items:
        if batch and (len(batch) == count or total + size_of(item) > size):
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += size_of(item)
    if batch:
        yield batch


def in_parallel(work: Callable[[T], Result], items: Iterable[T], threads: int = 4) -> list[Result]:
    """Results in order. After a failure or Ctrl-C, work that waits for a server is not waited for."""
    results: list[Result] = []
    started: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads, thread_name_prefix="transfer")
    try:
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) > 2 * threads:
                results.append(result_of(started.popleft()))
        return results + [result_of(each) for each in started]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def result_of(future: Future[Result]) -> Result:
    """Python runs signal handlers on the main thread alone, and a signal to another does not wake it."""
    while not wait([future], timeout=0.2).done:
        pass
    return future.result()
