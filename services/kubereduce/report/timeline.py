"""The chart of every attempt, in a lane for each slot of each worker."""

from collections import defaultdict
from collections.abc import Iterator

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from kubereduce.report.charts import BLUE, GREEN, GREY, INK, PINK, RED, YELLOW, drawing, svg
from kubereduce.report.finding import Finding
from kubereduce.report.run import Run, Span
from kubereduce.report.words import printable, worker_name

_COLOURS = {
    "plan, sample, publish": GREY,
    "map": BLUE,
    "fetch": YELLOW,
    "reduce": GREEN,
    "cancelled": "#d0d5db",
    "done, then lost": PINK,
    "failed or lost": RED,
}
_MOST_SHAPES = 1500  # more bars than this become one picture, with no gaps between them
_MOST_NAMES = 32
_LANE_INCHES, _MOST_INCHES = 0.34, 7.0
_HALF_BAR = 0.4
_LETTERS_ACROSS = 100


class _Lanes:
    """Each worker has a band of lanes. Shorter names come first, so that worker-10 follows worker-9."""

    def __init__(self, run: Run) -> None:
        self.bands: dict[str, range] = {}
        self.count = 0
        for worker in sorted(run.history.workers, key=lambda worker: (len(worker.name), worker.name)):
            self.bands[worker.name] = range(self.count, self.count + worker.slots)
            self.count += worker.slots

    def of(self, span: Span) -> int:
        return self.bands[span.attempt.worker].start + span.attempt.slot


def timeline(run: Run, findings: list[Finding]) -> str:
    lanes = _Lanes(run)
    with drawing():
        height = 1.15 + min(_MOST_INCHES, _LANE_INCHES * max(lanes.count, 3))
        figure = Figure(figsize=(11, height), layout="constrained")
        axes = figure.add_subplot()
        axes.set_xlim(0, max(run.seconds, 0.001) * 1.005)
        axes.set_ylim(lanes.count - 0.5, -0.5)
        axes.set_xlabel("seconds from the job's start")
        _name_workers(axes, run, lanes)
        _shade_absences(axes, run, lanes)
        legend = [*_draw_bars(axes, run, lanes), *_draw_marks(axes, run, lanes)]
        _point_at_causes(axes, run, lanes, findings)
        figure.legend(handles=legend, loc="outside upper right", ncols=len(legend), frameon=False)
        return svg(figure)


def _pieces(span: Span) -> Iterator[tuple[str, float, float]]:
    attempt = span.attempt
    match attempt.result, attempt.kind:
        case "failed" | "lost", _:
            yield "failed or lost", span.start, span.end
        case "superseded", _:
            yield "done, then lost", span.start, span.end
        case "cancelled", _:
            yield "cancelled", span.start, span.end
        case _, "map":
            yield "map", span.start, span.end
        case _, "reduce":
            fetched = min(span.end, span.start + attempt.stats.fetch_seconds)
            yield "fetch", span.start, fetched
            yield "reduce", fetched, span.end
        case _:
            yield "plan, sample, publish", span.start, span.end


def _draw_bars(axes: Axes, run: Run, lanes: _Lanes) -> Iterator[Patch]:
    boxes = defaultdict(list)
    for span in run.spans:
        top, bottom = lanes.of(span) - _HALF_BAR, lanes.of(span) + _HALF_BAR
        for name, start, end in _pieces(span):
            boxes[name].append([(start, top), (end, top), (end, bottom), (start, bottom)])
    dense = len(run.spans) > _MOST_SHAPES
    for name, colour in _COLOURS.items():
        if name in boxes:
            edge = colour if dense else "white"
            bars = PolyCollection(
                boxes[name], facecolor=colour, edgecolor=edge, linewidth=0.4, rasterized=dense
            )
            axes.add_collection(bars, autolim=False)
            yield Patch(color=colour, label=name)


def _draw_marks(axes: Axes, run: Run, lanes: _Lanes) -> Iterator[Artist]:
    """Marks keep their size, so one failure shows among ten thousand thin bars."""
    failed = [(span.end, lanes.of(span)) for span in run.spans if span.attempt.result == "failed"]
    backups = [(span.start, lanes.of(span)) for span in run.spans if span.attempt.backup]
    for label, points, marker, face in (
        ("failure", failed, "X", RED),
        ("backup starts", backups, ">", "white"),
    ):
        if points:
            times, places = zip(*points, strict=True)
            yield axes.scatter(
                times,
                places,
                marker=marker,
                facecolor=face,
                edgecolor=INK,
                label=label,
                zorder=3,
                clip_on=False,
                rasterized=len(points) > _MOST_SHAPES,
            )


def _name_workers(axes: Axes, run: Run, lanes: _Lanes) -> None:
    nodes = {worker.name: printable(worker.node, 30) for worker in run.history.workers}
    named = list(lanes.bands.items())[:: -(-len(lanes.bands) // _MOST_NAMES)]
    labels = [worker_name(name, 30) + (f" · {nodes[name]}" if nodes[name] else "") for name, _ in named]
    axes.set_yticks([(band.start + band.stop - 1) / 2 for _, band in named], labels)
    axes.tick_params(axis="y", length=0)
    if len(named) == len(lanes.bands):
        for _, band in named[1:]:
            axes.axhline(band.start - 0.5, color=GREY, linewidth=0.5)


def _shade_absences(axes: Axes, run: Run, lanes: _Lanes) -> None:
    origin = run.history.summary.started
    for worker in run.history.workers:
        band = lanes.bands[worker.name]
        edges, middle = (band.start - 0.5, band.stop - 0.5), (band.start + band.stop - 1) / 2
        absences = [(0.0, worker.joined - origin, "not started yet", GREY)]
        if worker.lost is not None:
            absences.append((worker.lost - origin, run.seconds, "this worker was lost", RED))
        for start, end, words, colour in absences:
            axes.fill_betweenx(edges, start, end, color=colour, alpha=0.13, linewidth=0)
            if end - start > 0.12 * run.seconds and len(lanes.bands) <= _MOST_NAMES:
                axes.text((start + end) / 2, middle, words, color=colour, ha="center", va="center")


def _point_at_causes(axes: Axes, run: Run, lanes: _Lanes, findings: list[Finding]) -> None:
    """Each finding's number on the longest of its attempts, with its title where that hides no other."""
    for number, finding in enumerate(findings, 1):
        if not finding.spans:
            continue
        span = max(finding.spans, key=lambda span: span.seconds)
        title = f"{number}. {finding.title}"
        axes.text(
            (span.start + span.end) / 2,
            lanes.of(span),
            title if len(title) * run.seconds < _LETTERS_ACROSS * span.seconds else str(number),
            ha="center",
            va="center",
            color="white",
            fontweight="bold",
            bbox={"boxstyle": "round,pad=0.25", "facecolor": INK, "edgecolor": "white"},
            zorder=4,
            in_layout=False,
        )
