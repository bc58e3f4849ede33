"""Turns what a user asked for, on the command line or from Python, into a checked JobSpec."""

import glob
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, TypedDict, Unpack

import msgspec
from msgspec.structs import replace

from kubereduce.errors import JobFailed, OptionError
from kubereduce.sizes import parse_size
from kubereduce.spec import Code, InputFormat, JobSpec, OutputFormat, check_spec
from kubereduce.supervisor.nesting import refuse_in_job_code

Location = str | os.PathLike[str]
Job = Location | ModuleType | None


class Options(TypedDict, total=False):
    """The options that `run` and `submit` share. One that can be repeated has a plural name."""

    mapper: str | None
    combiner: str | None
    reducer: str | None
    args: Iterable[str]
    format: InputFormat
    output_format: OutputFormat
    encoding: str
    delimiter: str | None
    skip_rows: int
    max_bad_records: int
    partition_by: str | None
    overwrite: bool
    workers: int | None
    reducers: int | None
    split_size: int | str
    memory: int | str
    max_attempts: int
    params: Mapping[str, object]
    env: Mapping[str, object]
    settings: Mapping[str, object]
    files: Location | Iterable[Location]


_IMPORT_MODULE = """\
import importlib
globals().update(item for item in vars(importlib.import_module({!r})).items() if item[0][:2] != "__")
"""
_MRJOB_IMPORT = rb"(?m)^[ \t]*(from|import) +mrjob\b"
_STREAMING_ROLES: tuple[str, ...] = ("mapper", "combiner", "reducer")
_FIELDS = dict(zip(JobSpec.__struct_fields__, JobSpec.__struct_encode_fields__, strict=True))
_OPTION_NAMES = {"input.format": "--format", "output.format": "--output-format"} | {
    field: "--" + name.replace("_", "-") for name, field in _FIELDS.items()
}


def build_spec(
    job: Job, inputs: Location | Iterable[Location], output: Location, **options: Unpack[Options]
) -> JobSpec:
    """Local paths become absolute, and URLs stay as they are."""
    refuse_in_job_code()
    if unknown := sorted(options.keys() - Options.__annotations__.keys()):
        raise OptionError(f"{unknown[0]} is not an option; these are: {', '.join(Options.__annotations__)}")
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    commands = {role: given.pop(role) for role in _STREAMING_ROLES if role in given}
    if not (paths := [_input_path(path) for path in _listed(inputs)]):
        raise OptionError("Give at least one input: a file, a folder or a glob.")
    fields = {
        "input": {"paths": paths, "format": given.pop("format", "text")},
        "output": {"path": _absolute(output), "format": given.pop("output_format", "text")},
        **{_FIELDS[name]: _normalise(name, value) for name, value in given.items()},
        "code": _code(job, commands),
    }
    try:
        spec = msgspec.convert(fields, JobSpec)
        msgspec.msgpack.encode(spec)
    except msgspec.ValidationError as error:
        problem, _, field = str(error).rstrip("`").partition(" - at `$.")
        raise OptionError(f"{_OPTION_NAMES.get(field, field)}: {problem.replace('`', '')}") from None
    except UnicodeEncodeError as error:
        raise OptionError(f"{error.object!r} is not valid UTF-8") from None
    _check(spec)
    return with_script_files(spec) if spec.files else spec  # with none, tasks run where the files are


def with_script_files(spec: JobSpec) -> JobSpec:
    """Adds the files that an mrjob script names. No other job is imported outside a task."""
    path = spec.code.path
    if not (path and os.access(path, os.R_OK) and re.search(_MRJOB_IMPORT, Path(path).read_bytes())):
        return spec
    from kubereduce.jobs.loading import files_of_script

    spec = replace(spec, files=_normalise("files", [*spec.files, *files_of_script(path, spec)]))
    _check(spec)
    return spec


def importing_code(module: ModuleType) -> Code:
    """A job that imports the module by name. Loaded by its path, it could not import its package's others."""
    name = module.__spec__.name if module.__spec__ else module.__name__
    return Code(python=_IMPORT_MODULE.format(name))


def _normalise(name: str, value: Any) -> Any:
    match name:
        case "params" | "env" | "settings":
            if not isinstance(value, Mapping):
                raise OptionError(f"{name} takes a dict, not {type(value).__name__}")
            return {key: str(item) for key, item in value.items()}
        case "files":
            return list(dict.fromkeys(os.path.normpath(p) if "://" not in p else p for p in _paths(value)))
        case "args":
            return value if isinstance(value, str) else [str(argument) for argument in value]
        case "delimiter":
            return "\t" if value in (r"\t", "tab") else value
        case "split_size" | "memory":
            try:
                parse_size(value)
            except OptionError as error:
                raise OptionError(f"--{name.replace('_', '-')}: {error}") from None
    return value


def _check(spec: JobSpec) -> None:
    check_spec(spec)
    if spec.code.streaming:
        _check_settings(spec.settings)
    for path in spec.files:
        if "://" not in path and not Path(path).exists():
            raise JobFailed(f"--file {path} does not exist")
    if spec.code.path and "://" not in spec.code.path and not Path(spec.code.path).is_file():
        raise JobFailed(f"The job file {spec.code.path} does not exist, or is not a file")


def _check_settings(settings: Mapping[str, str]) -> None:
    from kubereduce.jobs.model import InvalidJob
    from kubereduce.jobs.streaming.settings import parse_settings

    try:
        parse_settings(settings)
    except InvalidJob as error:
        raise OptionError(f"-D: {error}") from None


def _code(job: Job, commands: dict[str, str]) -> dict[str, object]:
    if commands and job is not None:
        raise OptionError("Give a job file or Streaming commands (--mapper, --reducer), not both.")
    if commands:
        return {"streaming": commands}
    if job is None:
        raise OptionError("Give a job file, or Streaming commands with --mapper and --reducer.")
    if not isinstance(job, ModuleType):
        return {"path": _absolute(job)}
    path = getattr(job, "__file__", None)
    if not path or not Path(path).is_file():
        raise OptionError(
            f"The module {job.__name__} has no file for task processes to import. "
            "Save the job in a file (in a notebook, with %%writefile job.py) and pass its path."
        )
    return {"path": _absolute(path)}


def _listed(locations: Location | Iterable[Location]) -> list[Location]:
    return [locations] if isinstance(locations, str | os.PathLike) else list(locations)


def _paths(locations: Location | Iterable[Location]) -> list[str]:
    return [_absolute(location) for location in _listed(locations)]


def _absolute(location: Location) -> str:
    if not isinstance(location, str | os.PathLike) or location == "":
        raise OptionError(f"{location!r} is not a path")
    path = os.fspath(location)
    return path if "://" in path else str(Path(os.path.expanduser(path)).absolute())  # noqa: PTH111


def _input_path(location: Location) -> str:
    path = _absolute(location)
    relative = "://" not in path and not os.fspath(location).startswith(("/", "~"))
    if relative and glob.has_magic(os.fspath(location)) and not os.path.lexists(path):
        # Brackets in the name of the current directory are no part of the pattern.
        return str(Path(glob.escape(str(Path.cwd())), location))
    return path
