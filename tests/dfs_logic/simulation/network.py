"""A simulated clock and network. Processes are generators that yield seconds to sleep, or calls to make."""

import heapq
from collections.abc import Callable
from itertools import count
from typing import NamedTuple


class Lost(Exception):
    """No reply came in time. The request may still arrive, even twice."""


class Call(NamedTuple):
    node: str
    deliver: Callable  # given a function to reply with
    timeout: float = 1.0


class Network:
    def __init__(self, random):
        self.random = random
        self.now = 0.0
        self.trouble = 0.0  # the chance that a message is lost, and that it is repeated or held up
        self.cut_off = set()
        self._events = []
        self._order = count()

    def after(self, seconds, action, *arguments):
        heapq.heappush(self._events, (self.now + seconds, next(self._order), action, arguments))

    def run(self, seconds):
        end = self.now + seconds
        while self._events and self._events[0][0] <= end:
            self.now, _, action, arguments = heapq.heappop(self._events)
            action(*arguments)
        self.now = end

    def jump(self, seconds):
        self.now += seconds
        self._events = [(time + seconds, *rest) for time, *rest in self._events]

    def spawn(self, process):
        """Close the generator to kill the process."""
        self.after(0, self._resume, process, None)
        return process

    def _resume(self, process, value):
        if process.gi_frame is None:
            return
        try:
            wish = process.throw(value) if isinstance(value, Exception) else process.send(value)
        except StopIteration:
            return
        if isinstance(wish, Call):
            self._call(process, wish)
        else:
            self.after(wish, self._resume, process, None)

    def _call(self, process, call):
        waiting = [True]

        def finish(value):
            if waiting:
                waiting.clear()
                self._resume(process, value)

        self._send(call.node, call.deliver, lambda reply: self._send(call.node, finish, reply))
        self.after(call.timeout, finish, Lost())

    def _send(self, node, receive, message):
        chance = self.random.random
        if node in self.cut_off or chance() < self.trouble:
            return
        self.after(chance() * (8 if chance() < self.trouble else 0.02), receive, message)
        if chance() < self.trouble:
            self.after(chance() * 8, receive, message)
