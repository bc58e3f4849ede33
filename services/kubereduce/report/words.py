"""How the report spells numbers, times and the user's own text."""

from kubereduce.names import split_address
from kubereduce.scheduler.history import Attempt


def printable(text: str, limit: int = 120) -> str:
    """One line that cannot steer a terminal or reorder a page. A long one loses its middle."""
    if len(text) > limit:
        text = f"{text[: limit // 2]}…{text[-(limit // 2) :]}"
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def printable_lines(text: str, limit: int = 60) -> str:
    lines = text.rstrip().expandtabs(4).split("\n")
    if len(lines) > limit:
        lines[limit // 2 : -(limit // 2)] = ["…"]
    return "\n".join(printable(line.removesuffix("\r"), 1000) for line in lines)


def duration(seconds: float) -> str:
    if seconds < 0.995:
        return f"{seconds:.2f} s"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def worker_name(worker: str, limit: int = 64) -> str:
    """On a cluster a worker is known by its address, of which people know only the pod's name."""
    return printable(split_address(worker)[0] or worker, limit)


def task_name(attempt: Attempt, steps: int) -> str:
    if attempt.kind in ("plan", "publish"):
        return f"the {attempt.kind} task"
    name = "the sample task" if attempt.kind == "sample" else f"{attempt.kind} task {attempt.index}"
    return f"{name} of step {attempt.step + 1}" if steps > 1 else name


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
