"""What `kubereduce submit` shows on a terminal. It stands apart so that `--help` need not import it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

from kubereduce.cli.progress import ProgressBar
from kubereduce.kube.job import ClusterJob
from kubereduce.kube.launch import Display
from kubereduce.rpc.jobs import JobNews


class BarDisplay(Display):
    def __init__(self, bar: ProgressBar) -> None:
        self._bar = bar

    def say(self, text: str) -> None:
        self._bar.print(text + "\n")

    def started(self, job: ClusterJob) -> None:
        self.say(f"Started {job.name} in the namespace {job.namespace}.")

    def news(self, news: JobNews) -> None:
        super().news(news)
        self._bar.update(news.summary)

    @contextmanager
    def transfer(self, action: str, size: int) -> Iterator[Callable[[int], object]]:
        with tqdm(
            desc=action, total=size, unit="B", unit_scale=True, delay=0.5, leave=False, disable=None
        ) as bar:
            yield bar.update
