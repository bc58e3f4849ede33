"""A master lives until a signal comes or any of its threads fails; it never limps on."""

import threading
from collections.abc import Callable

from kubereduce.errors import KubereduceError
from kubereduce.logs import Log

log = Log(__name__)


class Lifetime:
    def __init__(self) -> None:
        self.ended = threading.Event()
        self.failure: Exception | None = None
        self.told_to_stop = False

    def spawn(self, work: Callable[[], object]) -> None:
        def run() -> None:
            try:
                work()
            except Exception as error:
                self.fail(error)

        threading.Thread(target=run, daemon=True).start()

    def repeat(self, work: Callable[[], object], every_seconds: float) -> None:
        def loop() -> None:
            while not self.ended.wait(every_seconds):
                work()

        self.spawn(loop)

    def stop(self) -> None:
        """For a signal handler, which may have interrupted a thread that holds the event's lock."""
        self.told_to_stop = True
        threading.Thread(target=self.ended.set).start()

    def fail(self, error: Exception) -> None:
        """Call it while `error` is being handled."""
        if not self.ended.is_set():
            self.failure = error
            report = log.error if isinstance(error, KubereduceError) else log.exception
            report("master stops", cause=error)
            self.ended.set()
