"""From a spec's `code` to a Job."""

import linecache
import sys
from importlib.util import decode_source
from pathlib import Path, PurePath
from types import ModuleType

from kubereduce.formats.storage import open_file
from kubereduce.jobs.context import task
from kubereduce.jobs.model import InvalidJob, Job, Step
from kubereduce.spec import JobSpec

_INLINE_NAME = "job.py"
_STEP_NAMES = ("mapper", "combiner", "reducer", "partitioner", "sort_values", "total_order")


def load_job(spec: JobSpec) -> Job:
    """Runs the job file, so this raises whatever its code raises."""
    task.params = dict(spec.params)
    if spec.files:
        sys.path.insert(0, str(Path.cwd()))
    if spec.code.streaming:
        from kubereduce.jobs.streaming.job import streaming_job

        return streaming_job(spec.code.streaming, spec)
    if spec.code.path is None:
        return _job_of(import_source(spec.code.python or "", _INLINE_NAME))
    return _job_of(import_file(spec.code.path))


def import_file(path: str) -> ModuleType:
    try:
        with open_file(path, "rb") as file:
            source = decode_source(file.read())
    except (FileNotFoundError, IsADirectoryError):
        raise InvalidJob(f"The job file {path} does not exist.") from None
    if "://" not in path:
        sys.path.insert(0, str(Path(path).parent))  # as `python job.py` does
    return import_source(source, path)


def import_source(source: str, path: str) -> ModuleType:
    """The module has the same name in every process, so that its classes can be pickled."""
    module = ModuleType(module_name(path))
    module.__file__ = path
    sys.modules[module.__name__] = module
    linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
    exec(compile(source, path, "exec"), module.__dict__)
    return module


def module_name(path: str) -> str:
    stem = PurePath(path).stem
    taken = stem in sys.stdlib_module_names or stem in ("__main__", "kubereduce", "numpy", "pyarrow", "mrjob")
    return stem if stem.isidentifier() and not taken else "kubereduce_job"


def _job_of(module: ModuleType) -> Job:
    names = vars(module)
    if "steps" not in names:
        step = Step(**{name: names[name] for name in _STEP_NAMES if name in names})
        if step == Step():
            raise InvalidJob(f"{module.__file__} defines no `mapper`, `reducer` or `steps`.")
        return Job([step])
    steps = names["steps"]
    if not (isinstance(steps, list | tuple) and steps and all(isinstance(step, Step) for step in steps)):
        raise InvalidJob(f"`steps` in {module.__file__} must be a list of one or more kubereduce.Step.")
    return Job(list(steps))
