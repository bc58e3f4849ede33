"""Ten times as much of one thing may take ten times as long. That is the baseline here."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import fsspec
import polars as pl

from benchmarks.features.data import JOB
from benchmarks.features.running import command
from benchmarks.features.timing import Sheet, Timed

SIZE = "tenfold"


def _count(sheet: Sheet, folder: Path, lines: int, keys: int, files: int = 8, options: tuple = ()) -> Timed:
    """A count of `lines` lines of 20 bytes, of which `keys` differ. Its answer is whether it is right."""
    source, out = folder / "in", folder / "out"
    source.mkdir()
    numbers = pl.int_range(lines, eager=True) % keys * 2654435761 % 2**32 + 10**18
    for number, share in enumerate(numbers.to_frame().iter_slices(lines // files)):
        share.write_csv(source / str(number), include_header=False)

    def is_right(_: object) -> bool:
        parts = [part for part in out.glob("part-*") if part.stat().st_size]
        counts = pl.read_csv(parts, has_header=False, separator="\t").to_series(1)
        return len(counts) == keys and (counts == lines // keys).all()

    return sheet.time(partial(command, "run", JOB, source, "-o", out, *options), is_right)


def _entries(sheet: Sheet, folder: Path, count: int) -> Timed:
    for number in range(count):
        (folder / f"{number:06}").write_text(str(number))

    def put_list_and_read() -> tuple[bytes, bytes]:
        command("fs", "put", folder, "/entries")
        return command("fs", "ls", "/entries"), command("fs", "cat", "/entries/*7")

    sevens = "".join(map(str, range(7, count, 10))).encode()
    timed = sheet.time(put_list_and_read, lambda out: (len(out[0].splitlines()), out[1]) == (count, sevens))
    fsspec.filesystem("dfs").rm("/entries", recursive=True)
    return timed


_Growing = Callable[[Sheet, Path, int], Timed]
GROWTH: dict[str, tuple[int, _Growing]] = {
    "bytes": (30 * 10**6, lambda sheet, at, n: _count(sheet, at, n // 20, 10_000)),
    "files": (2_000, lambda sheet, at, n: _count(sheet, at, 20 * n, 10_000, files=n)),
    "keys": (500_000, lambda sheet, at, n: _count(sheet, at, n, n)),
    "reducers": (100, lambda sheet, at, n: _count(sheet, at, 10**6, 10**5, options=("--reducers", n))),
    "steps": (
        3,
        lambda sheet, at, n: _count(sheet, at, 10**5, 10**5, options=("--param", f"more_steps={n - 1}")),
    ),
    "folder-entries": (2_000, _entries),
}


def time_growth(sheet: Sheet, scratch: Path) -> None:
    for name, (usual, measure) in GROWTH.items():
        if sheet.wants(f"growth/{name}"):
            times = []
            for count in (usual, 10 * usual):
                folder = Path(mkdtemp(dir=scratch))
                times.append(measure(sheet, folder, count))
                shutil.rmtree(folder)
            once, tenfold = times
            baseline = {f"10 x the time for {usual:,}": Timed(10 * once.seconds, True)}
            ours = {"command line": tenfold._replace(answer=once.answer and tenfold.answer)}
            sheet.add(f"growth/{name}", SIZE, baseline, ours)
