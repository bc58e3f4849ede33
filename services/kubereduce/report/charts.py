"""What the report's charts share, and the chart of partition sizes."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from kubereduce.report.run import Stage

# From Okabe and Ito's palette, which stays distinct under colour blindness.
BLUE, GREEN, YELLOW, RED, PINK, GREY = "#0072b2", "#009e73", "#e69f00", "#d55e00", "#cc79a7", "#8c939b"
INK = "#1c2128"

_MOST_BARS = 200


@contextmanager
def drawing() -> Iterator[None]:
    """Our style, whatever the user's matplotlibrc says."""
    style = {
        "text.parse_math": False,  # a name with two dollar signs is not a formula
        "svg.fonttype": "none",
        "svg.hashsalt": "kubereduce",
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.edgecolor": GREY,
    }
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, in its own fonts
        yield


def svg(figure: Figure) -> str:
    """An element to put in a page. matplotlib has escaped the text in it."""
    out = io.StringIO()
    figure.savefig(out, format="svg", dpi=150, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    text = out.getvalue()
    return text[text.index("<svg") :]


def partition_sizes(stage: Stage) -> str:
    sizes = [0] * (stage.winners[-1].attempt.index + 1)
    for span in stage.winners:
        sizes[span.attempt.index] = span.attempt.stats.records_in
    # With thousands of reducers a bar stands for several, and shows the largest, so that no spike is lost.
    width = -(-len(sizes) // _MOST_BARS)
    places = range(0, len(sizes), width)
    heights = [max(sizes[place : place + width]) for place in places]
    mean = sum(sizes) / len(stage.winners)
    with drawing():
        figure = Figure(figsize=(5.4, 2.5), layout="constrained")
        axes = figure.add_subplot()
        colours = [RED if height > 1.5 * mean else GREEN for height in heights]
        axes.bar(places, heights, width=width * (0.8 if width == 1 else 1), color=colours)
        axes.axhline(mean, color=INK, linewidth=0.8, linestyle=":", label="mean")
        axes.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 0.95))
        axes.set_xlabel(
            f"{stage.name} task" + (f" (each bar is the largest of {width})" if width > 1 else "")
        )
        axes.set_ylabel("records")
        axes.set_ylim(0, 1.05 * max(*heights, 1))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.yaxis.set_major_formatter(EngFormatter())
        return svg(figure)
