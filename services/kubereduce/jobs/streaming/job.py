"""The job that `--mapper`, `--combiner` and `--reducer` describe."""

import os
import re
import shlex
from pathlib import Path

from kubereduce.formats.text_shapes import pair_of_line
from kubereduce.jobs.model import InvalidJob, Job
from kubereduce.jobs.streaming.pipes import Command
from kubereduce.jobs.streaming.settings import Settings, parse_settings
from kubereduce.jobs.streaming.steps import Stage, job_of
from kubereduce.spec import JobSpec, Streaming

_IDENTITY = re.compile(r"org\.apache\.hadoop\.mapred\.lib\.Identity(Mapper|Reducer)|NONE")
_JAVA = re.compile(r"aggregate|(org|com|net)(\.[a-z]\w*)+\.[A-Z]\w*")
_FIRST_WORD = re.compile(r"[\w./+-]+(?=\s|$)")
_LONGEST_SHEBANG = 256
_CANNOT_RUN = 126  # statuses from here up are the shell's own: no such command, or a signal


def streaming_job(streaming: Streaming, spec: JobSpec) -> Job:
    settings = parse_settings(spec.settings)
    # One reducer is Hadoop's default, and commands such as `wc -l` rely on it.
    reducers = (spec.reducers or 1) if settings.reducers is None else settings.reducers
    mapper, combiner, reducer = (
        commands_of(line, settings) for line in (streaming.mapper, streaming.combiner, streaming.reducer)
    )
    stage = Stage(settings, mapper, combiner, reducer, 0 if streaming.reducer == "NONE" else reducers)
    return job_of([stage], spec, lambda line: pair_of_line(line.decode(errors="surrogateescape")))


def commands_of(line: str | None, settings: Settings, folder: Path | None = None) -> list[Command]:
    if line is None or _IDENTITY.fullmatch(line):
        return []
    if not line.strip():
        raise InvalidJob("A Streaming command is empty.")
    if _JAVA.fullmatch(line):
        raise InvalidJob(
            f"{line} is Java code for Hadoop, which cannot run here. Give a command in its place."
        )
    statuses = range(_CANNOT_RUN if settings.any_status else 1)
    return [Command(_finding_script(line.strip(), folder or Path()), folder, good_statuses=statuses)]


def _finding_script(line: str, folder: Path) -> str:
    """Hadoop looks in the working directory first, and runs a script there even if it is not executable."""
    word = _FIRST_WORD.match(line)
    if not word or not (script := folder / word[0]).is_file():
        return line
    if os.access(script, os.X_OK):
        return line if "/" in word[0] else f"./{line}"
    with script.open("rb") as file:
        first_line = os.fsdecode(file.readline(_LONGEST_SHEBANG))
    if not first_line.startswith("#!"):
        return line
    return f"{shlex.join(first_line[2:].split())} {line}"
