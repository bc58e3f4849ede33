"""An mrjob script as Streaming steps. It runs as it does under Hadoop: `python script.py --mapper`."""

import atexit
import inspect
import os
import shlex
import shutil
import sys
import tempfile
import tokenize
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from mrjob.conf import combine_jobconfs
from mrjob.util import unarchive

from kubereduce.jobs.model import InvalidJob, Job
from kubereduce.jobs.mrjob_script import Script
from kubereduce.jobs.streaming import settings as hadoop
from kubereduce.jobs.streaming.job import commands_of
from kubereduce.jobs.streaming.pipes import Command
from kubereduce.jobs.streaming.steps import Stage, job_of
from kubereduce.spec import JobSpec

_SORTING_VALUES = {hadoop.MAP_KEY_FIELDS: "2", hadoop.PARTITIONER_OPTIONS: "-k1,1"}
_FILTER_STATUSES = range(2)  # grep exits with 1 when nothing matches


def mrjob_job(script: Script, spec: JobSpec) -> Job:
    job = script.job
    steps = [step.description(number) for number, step in enumerate(job.steps())]
    _refuse_java(job, steps)
    folder = _working_directory(script, spec)
    start = _start_command(script, folder)
    stages = [_stage(job, step, number, start, spec) for number, step in enumerate(steps)]
    protocol = job.output_protocol()

    def parse(line: bytes) -> tuple[Any, Any]:
        key, value = protocol.read(line)
        return _as_key(key), value

    return job_of(stages, spec, parse)


def _as_key(key: Any) -> Any:
    """JSON has turned the script's tuples into lists."""
    return tuple(map(_as_key, key)) if isinstance(key, list) else key


def _refuse_java(job: Any, steps: list[dict[str, Any]]) -> None:
    name = type(job).__name__
    if not steps:
        raise InvalidJob(f"{name} has no steps.")
    for number, (step, description) in enumerate(zip(job.steps(), steps, strict=True), 1):
        if description["type"] != "streaming":
            raise InvalidJob(
                f"Step {number} of {name} is a {type(step).__name__}. Spark and JAR steps cannot run here."
            )
        if number > 1 and description.get("input_manifest"):
            raise InvalidJob(f"Step {number} of {name} has mapper_raw, which only a first step can have.")
    formats = {
        "HADOOP_INPUT_FORMAT": job.hadoop_input_format(),
        "HADOOP_OUTPUT_FORMAT": job.hadoop_output_format(),
    }
    for attribute, java_class in formats.items():
        if java_class and not java_class.endswith((".TextInputFormat", ".TextOutputFormat")):
            raise InvalidJob(f"{name}'s {attribute}, {java_class}, is Java code, which cannot run here.")


def _working_directory(script: Script, spec: JobSpec) -> Path:
    """It holds the job's files, under the names that the script gave them."""
    folder = Path(tempfile.mkdtemp(prefix="mrjob-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)  # a task process's goes with its scratch
    shipped = {PurePath(path).name: Path(PurePath(path).name).absolute() for path in spec.files}
    links = dict(shipped)
    for upload in script.uploads:
        source = shipped.get(PurePath(upload.path).name, Path(upload.path).absolute())
        if not source.exists():
            raise InvalidJob(f"The script needs {upload.path}, which is not here. Ship it with --file.")
        if upload.kind == "archive":
            links.pop(upload.name, None)
            unarchive(str(source), str(folder / upload.name))
        else:
            links[upload.name] = source
    links.pop(_file_name(script), None)
    for name, source in links.items():
        (folder / name).symlink_to(source)
    (folder / _file_name(script)).write_bytes(_encoded(inspect.getsource(script.module)))
    return folder


def _encoded(source: str) -> bytes:
    """In the encoding that the source declares."""
    lines = iter(source.encode(errors="replace").splitlines(keepends=True))
    return source.encode(tokenize.detect_encoding(lambda: next(lines, b""))[0])


def _file_name(script: Script) -> str:
    return PurePath(script.module.__file__ or "").name


def _start_command(script: Script, folder: Path) -> Command:
    import_paths = [*(str(folder / name) for name in script.import_names), *filter(None, sys.path)]
    env = {"PYTHONPATH": os.pathsep.join(import_paths), **(script.job.options.cmdenv or {})}
    if Path(os.__file__).with_name("distutils").joinpath("spawn.py").exists():
        env["SETUPTOOLS_USE_DISTUTILS"] = "stdlib"  # loading setuptools' copy doubles each command's start
    return Command(shlex.join([sys.executable, _file_name(script), *script.arguments]), folder, env)


def _stage(job: Any, step: dict[str, Any], number: int, start: Command, spec: JobSpec) -> Stage:
    layers = [
        {hadoop.PARTITIONER_CLASS: job.partitioner()},
        job.jobconf(),
        job.options.jobconf,
        spec.settings,
        step.get("jobconf"),
    ]
    given = combine_jobconfs(*(hadoop.current_names(layer or {}) for layer in layers))
    # The engine sorts values by itself, unless the script has its own idea of what a key is.
    own_keys = hadoop.MAP_KEY_FIELDS in given or hadoop.COMPARATOR_OPTIONS in given
    sort_values = bool(job.sort_values())
    settings = hadoop.parse_settings(_SORTING_VALUES | given if sort_values and own_keys else given)

    def commands(role: str) -> list[Command]:
        if not (part := step.get(role)):
            return []
        if part["type"] == "command":
            line = shlex.join(shlex.split(part["command"]))  # mrjob gives it to no shell
            return [replace(each, env=start.env) for each in commands_of(line, settings, start.folder)]
        own = replace(start, line=f"{start.line} --step-num={number} --{role}")
        if "pre_filter" not in part:
            return [own]
        return [replace(start, line=part["pre_filter"], good_statuses=_FILTER_STATUSES), own]

    reducer = commands("reducer") or commands("combiner")  # which mrjob's own runners always run
    return Stage(
        settings,
        commands("mapper"),
        commands("combiner"),
        reducer,
        reducers=settings.reducers if reducer else 0,
        sort_values=sort_values and not own_keys,
        whole_files=bool(step.get("input_manifest")),
    )
