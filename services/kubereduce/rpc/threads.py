"""Threads for calls that may wait long. The standard pool queues past its size, and never shrinks."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from queue import Empty, SimpleQueue
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Inbox = SimpleQueue[Callable[[], None]]


class ElasticPool(Executor):
    """Each call starts at once, so those that wait cannot starve others. An idle thread ends."""

    def __init__(self, name: str, idle_seconds: float = 5.0) -> None:
        self._name = name
        self._idle_seconds = idle_seconds
        self._lock = threading.Lock()
        self._idle: list[Inbox] = []  # used last in, first out, or a trickle would keep them all alive

    def submit(
        self, function: Callable[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Result]:
        future: Future[Result] = Future()
        future.set_running_or_notify_cancel()

        def call() -> None:
            try:
                future.set_result(function(*args, **kwargs))
            except BaseException as error:
                future.set_exception(error)

        self._free_inbox().put(call)
        return future

    def _free_inbox(self) -> Inbox:
        with self._lock:
            if self._idle:
                return self._idle.pop()
        inbox = Inbox()
        threading.Thread(target=self._serve, args=(inbox,), name=self._name, daemon=True).start()
        return inbox

    def _serve(self, inbox: Inbox) -> None:
        while True:
            try:
                inbox.get(timeout=self._idle_seconds)()
            except Empty:
                with self._lock:
                    if inbox in self._idle:  # otherwise a call is on its way
                        self._idle.remove(inbox)
                        return
            else:
                with self._lock:
                    self._idle.append(inbox)
