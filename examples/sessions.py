"""Each visitor's sessions, from a web log in Common Log Format. Half an hour's silence ends a session."""

from collections.abc import Iterator
from datetime import UTC, datetime

GAP_SECONDS = 30 * 60

sort_values = True


def mapper(offset: int, line: str) -> Iterator[tuple[str, int]]:
    visitor, _, _, time, zone, _ = line.split(maxsplit=5)
    yield visitor, int(datetime.strptime(time + zone, "[%d/%b/%Y:%H:%M:%S%z]").timestamp())


def reducer(visitor: str, times: Iterator[int]) -> Iterator[tuple[str, dict]]:
    start = last = next(times)
    requests = 1
    for time in times:
        if time - last > GAP_SECONDS:
            yield visitor, session(start, last, requests)
            start, requests = time, 0
        last, requests = time, requests + 1
    yield visitor, session(start, last, requests)


def session(start: int, last: int, requests: int) -> dict:
    return {"start": datetime.fromtimestamp(start, UTC), "seconds": last - start, "requests": requests}
