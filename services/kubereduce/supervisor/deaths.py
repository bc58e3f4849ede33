"""Says in the user's terms why a task process died."""

import signal
from pathlib import Path

from kubereduce.sizes import format_size
from kubereduce.tasks import Failed, MapTask, PlanTask, ReduceTask, SampleTask, Task

_OUR_CODE = str(Path(__file__).parent.parent)
_REMEDY = "Raise --memory, or hold less at once: a reducer can iterate over its values without a list."


def out_of_memory(task: Task, used_bytes: int | None, memory_bytes: int) -> Failed:
    """`used_bytes` is None if the kernel ended the process."""
    how = "the kernel killed it" if used_bytes is None else f"it was stopped at {format_size(used_bytes)}"
    budget = format_size(memory_bytes)
    return Failed("memory", f"{_describe(task)} ran out of memory: {how}, with --memory {budget}.\n{_REMEDY}")


def crash(task: Task, status: int, stack: str) -> Failed:
    """`stack` is what faulthandler wrote, if anything."""
    how = f"exited with status {status}" if status >= 0 else f"was ended by {_signal_name(-status)}"
    lines = [f"{_describe(task)} crashed: its process {how}."]
    if status == -signal.SIGKILL:  # not every system counts its kills where we can read them
        lines.append("If nobody killed it, the system may have run out of memory.")
    frames = [line for line in stack.splitlines() if line.startswith("  File ")]
    if theirs := [frame for frame in frames if _OUR_CODE not in frame and "<frozen " not in frame]:
        lines += ["Traceback (most recent call last):", *reversed(theirs)]
    return Failed("crash", "\n".join(lines))


def _signal_name(number: int) -> str:
    names = {member.value: member.name for member in signal.Signals}
    return f"{names.get(number, number)} ({signal.strsignal(number)})"


def _describe(task: Task) -> str:
    match task:
        case MapTask(split=split) if split.pieces:
            first, others = split.pieces[0], len(split.pieces) - 1
            place = f"and {others} more" if others else f"from offset {first.start}"
            return f"Map task {task.index} of step {task.step + 1} ({first.path} {place})"
        case MapTask():
            return f"Map task {task.index} of step {task.step + 1}"
        case ReduceTask():
            return f"Reduce task {task.index} of step {task.step + 1}"
        case SampleTask():
            return f"Sampling the keys of step {task.step + 1}"
        case PlanTask():
            return "Loading the job"
    return "Publishing the output"
