"""The master's side of its line to each worker: the orders it has yet to take, and whether it is alive."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator

from kubereduce.rpc.methods import Caller
from kubereduce.rpc.workers import POLL_SECONDS, Order
from kubereduce.tasks import ReduceTask

SILENCE_SECONDS = 6.0
LONGEST_SILENCE_SECONDS = 60.0
_BROKEN_LINE_FACTOR = 6
_OUTPUTS_IN_A_REPLY = 50_000


class Session:
    def __init__(self, name: str, lock: "threading.RLock") -> None:
        self.name = name
        self.changed = threading.Condition(lock)
        self.closed = False
        self.last_report = 0
        self._orders: deque[Order] = deque()
        self._received = 0
        self._polls = 0
        self._silence = 0.0
        self._line_broke = False

    def send(self, order: Order) -> None:
        self._orders.append(order)
        self.changed.notify_all()

    def take(self, received: int, caller: Caller) -> list[Order]:
        """The orders after the first `received`. They stay until a later poll shows that they arrived."""
        if received < self._received:  # a poll that its worker gave up on, overtaken by a newer one
            return []
        for _ in range(received - self._received):
            self._orders.popleft()
        self._received = received
        poll = self._polls = self._polls + 1
        self._silence, self._line_broke = 0.0, False
        self.changed.wait_for(lambda: self._orders or self.closed, POLL_SECONDS)
        if poll != self._polls:
            return []
        self._line_broke = not caller.active()
        return list(_first_reply(self._orders))

    def silent_for(self, passed_seconds: float) -> float:
        """A worker whose connection closed under its poll has most likely died, so its time runs faster."""
        self._silence += passed_seconds * (_BROKEN_LINE_FACTOR if self._line_broke else 1)
        return self._silence

    def close(self) -> None:
        self.closed = True
        self.changed.notify_all()


def _first_reply(orders: Iterable[Order]) -> Iterator[Order]:
    """Each reduce task names every map task, so those of all a worker's slots may not fit one message."""
    outputs = 0
    for order in orders:
        yield order
        if order.start and isinstance(order.start.task, ReduceTask):
            outputs += len(order.start.task.outputs)
        if outputs >= _OUTPUTS_IN_A_REPLY:
            return
