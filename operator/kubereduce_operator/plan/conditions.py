"""Conditions, and the events that tell of their changes."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from kubereduce.resources import Condition
from kubereduce_operator.objects import Pod
from kubereduce_operator.plan.actions import Announce

MAX_MESSAGE = 16_000
_KILLED_STATUS = 137
_STARTING = ("", "ContainerCreating", "PodInitializing")


class Finding(NamedTuple):
    reason: str
    message: str


class Verdict(NamedTuple):
    type: str
    holds: bool
    finding: Finding
    warning: bool = False


def stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def seconds_since(stamped: str, now: datetime) -> float:
    return (now - datetime.fromisoformat(stamped)).total_seconds()


def shorten(text: str, limit: int) -> str:
    """Keeps both ends: a traceback's cause is at its end."""
    return text if len(text) <= limit else f"{text[: limit // 4]}\n...\n{text[5 - 3 * limit // 4 :]}"


def find(conditions: Iterable[Condition], kind: str) -> Condition | None:
    return next((condition for condition in conditions if condition.type == kind), None)


def holds(conditions: Iterable[Condition], kind: str) -> bool:
    condition = find(conditions, kind)
    return condition is not None and condition.status == "True"


def record(
    verdicts: Iterable[Verdict], before: Sequence[Condition], generation: int, now: datetime
) -> tuple[list[Condition], list[Announce]]:
    conditions: list[Condition] = []
    events: list[Announce] = []
    for kind, true, (reason, message), warning in verdicts:
        old = find(before, kind)
        since = old.last_transition_time if old and holds(before, kind) == true else stamp(now)
        text = shorten(message, MAX_MESSAGE)
        conditions.append(Condition(kind, "True" if true else "False", reason, text, generation, since))
        if (old.reason != reason if old else true or warning) and reason not in (e.reason for e in events):
            events.append(Announce(reason, message, warning))
    return conditions, events


def obstacle(pod: Pod) -> Finding | None:
    """Why a pod does not run, unless it is only starting."""
    if pod.unschedulable:
        return Finding("Unschedulable", f"Pod {pod.name}: {pod.unschedulable.message}")
    for container in (*pod.status.init_container_statuses, *pod.status.container_statuses):
        waiting = container.state.waiting
        if waiting and waiting.reason not in _STARTING and waiting.reason != "CrashLoopBackOff":
            reason = "ImagePullFailed" if "Image" in waiting.reason else waiting.reason
            return Finding(reason, f"Pod {pod.name}: {waiting.message}")
        ended = container.state.terminated or (container.last_state.terminated if waiting else None)
        if ended and ended.exit_code:
            cause = _last_words(ended.message) or ended.reason
            if ended.reason == "OOMKilled":
                cause = "it ran out of memory (OOMKilled); raise its memory limit in `resources`"
            elif ended.exit_code == _KILLED_STATUS:  # a runtime can miss that it was the kernel
                cause = "it was killed; if nobody did that, it may have run out of memory"
            return Finding("Crashing", f"Pod {pod.name} exited with status {ended.exit_code}: {cause}")
    return None


def _last_words(log: str) -> str:
    """The end of a container's log: what the last of our JSON lines says, and anything printed after it."""
    start = f"\n{log}".rfind("\n{")
    last, _, after = log[max(start, 0) :].partition("\n")
    try:
        line = msgspec.json.decode(last, type=dict[str, object])
    except msgspec.DecodeError:
        return log.strip()
    if "traceback" in line:
        line["traceback"] = str(line["traceback"]).rpartition("\n")[2]
    said = ": ".join(str(value) for key, value in line.items() if key not in ("time", "level", "logger"))
    return f"{said}\n{after}".strip()
