"""What an mrjob script says of itself: its class, its options, its files and its settings."""

import ast
import inspect
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

from kubereduce.jobs.model import InvalidJob

# The options of mrjob's runners that are honoured, or that cannot change a result.
_TAKEN_OPTIONS = {
    *("cmdenv", "jobconf", "py_files", "upload_archives", "upload_dirs", "upload_files"),
    *("cleanup", "conf_paths", "label", "num_cores", "owner", "quiet", "runner", "verbose"),
}


class Upload(NamedTuple):
    path: str  # on the machine that started the job
    name: str  # in the working directory
    kind: str  # "file", "dir" or "archive"


@dataclass(frozen=True)
class Script:
    module: ModuleType
    job: Any  # an MRJob
    arguments: list[str]  # for each of its tasks
    uploads: list[Upload]
    import_names: list[str]  # uploads that go on the module path


def script_of(module: ModuleType, args: Sequence[str]) -> Script | None:
    """None if the module holds no MRJob."""
    if "mrjob.job" not in sys.modules:
        return None
    base = sys.modules["mrjob.job"].MRJob
    classes = {
        name: kind
        for name, kind in vars(module).items()
        if isinstance(kind, type) and issubclass(kind, base) and kind is not base
    }
    if not classes:
        return None
    module, kind = _main_class(module, classes)
    try:
        job = kind(list(args))
    except (ValueError, SystemExit) as error:
        raise InvalidJob(f"{kind.__name__} does not accept its options: {error}") from None
    _check_options(job, args)
    return _with_files(module, job)


def _main_class(module: ModuleType, classes: dict[str, type]) -> tuple[ModuleType, type]:
    """The class that the script runs when it is started as a program."""
    if all(kind.__module__ != module.__name__ for kind in classes.values()) and not _started(module, classes):
        module = sys.modules[max(classes.values(), key=lambda kind: len(kind.__mro__)).__module__]
    started = _started(module, classes)
    if len(started) != 1:
        raise InvalidJob(
            f"{module.__file__} must start one job, as mrjob requires: "
            f'`if __name__ == "__main__": {list(classes)[-1]}.run()`.'
        )
    return module, started.pop()


def _started(module: ModuleType, classes: dict[str, type]) -> set[type]:
    started = set()
    for node in ast.walk(ast.parse(inspect.getsource(module))):
        match node:
            case ast.Attribute(ast.Name(name) | ast.Call(ast.Name(name)), "run" | "execute") if (
                name in classes
            ):
                started.add(classes[name])
    return started


def _check_options(job: Any, args: Sequence[str]) -> None:
    from mrjob.options import _parse_raw_args

    if job.options.args:
        raise InvalidJob(f"{job.options.args[0]} is not an option of the script. Inputs go before `--`.")
    plain = sys.modules["mrjob.job"].MRJob([])
    foreign = vars(plain.options).keys() - _TAKEN_OPTIONS - job._passthru_arg_dests
    for dest, option, _ in _parse_raw_args(job.arg_parser, list(args)):
        if option and (dest in foreign or (dest == "conf_paths" and job.options.conf_paths)):
            raise InvalidJob(f"mrjob's option {option} is not supported. See docs/migrating.md for ours.")


def _with_files(module: ModuleType, job: Any) -> Script:
    from mrjob.setup import name_uniquely, parse_legacy_hash_path
    from mrjob.util import expand_path

    uploads: list[Upload] = []

    def add(place: dict[str, str]) -> str:
        path = expand_path(place["path"]).rstrip("/")
        known = next((each.name for each in uploads if each.path == path), None)
        name = place["name"] or known or name_uniquely(path, {each.name for each in uploads})
        uploads.append(Upload(path, name, place["type"]))
        return name

    given = job._job_kwargs()
    for kind in ("file", "dir", "archive"):
        for path in given[f"upload_{kind}s"]:
            add(parse_legacy_hash_path(kind, path))
    import_names = [add(parse_legacy_hash_path("file", path)) for path in job.options.py_files or ()]
    arguments = [
        each if isinstance(each, str) else add(each) for each in job._non_option_kwargs()["extra_args"]
    ]
    return Script(module, job, arguments, list(dict.fromkeys(uploads)), import_names)
