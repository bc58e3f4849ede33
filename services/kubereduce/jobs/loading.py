"""From a spec's `code` to a Job."""

import linecache
import os
import sys
import traceback
from contextlib import redirect_stdout
from importlib.util import decode_source
from pathlib import Path, PurePath
from types import ModuleType

from kubereduce.formats.storage import open_file
from kubereduce.jobs.context import task
from kubereduce.jobs.model import InvalidJob, Job, Step
from kubereduce.jobs.mrjob_script import script_of
from kubereduce.spec import Code, JobSpec

_INLINE_NAME = "job.py"
_STEP_NAMES = ("mapper", "combiner", "reducer", "partitioner", "sort_values", "total_order")


def load_job(spec: JobSpec) -> Job:
    """Runs the job file, so this raises whatever its code raises."""
    task.params = dict(spec.params)
    if spec.files:
        _make_importable(Path.cwd())
    if spec.code.streaming:
        from kubereduce.jobs.streaming.job import streaming_job

        _refuse_args(spec)
        return streaming_job(spec.code.streaming, spec)
    module = _import_code(spec.code)
    if script := script_of(module, spec.args):
        from kubereduce.jobs.mrjob_job import mrjob_job

        return mrjob_job(script, spec)
    _refuse_args(spec)
    if spec.settings:
        raise InvalidJob(
            f"-D {next(iter(spec.settings))} is a Hadoop setting, for Streaming and mrjob jobs. "
            "A Python job takes --param, --reducers and the fields of a Step."
        )
    return _job_of(module)


def files_of_script(path: str, spec: JobSpec) -> list[str]:
    """The files that an mrjob script names, which must go wherever it goes."""
    import_paths, modules = list(sys.path), dict(sys.modules)
    sys.path += [str(Path(file).parent) for file in spec.files]
    try:
        with redirect_stdout(sys.stderr):
            script = script_of(import_file(path), spec.args)
    except Exception:  # it may need libraries that only the workers have; if not, a task reports this
        return []
    finally:
        sys.path[:] = import_paths
        sys.modules.pop(module_name(path), None)
        sys.modules.update(modules)
    return [upload.path for upload in script.uploads] if script else []


def _refuse_args(spec: JobSpec) -> None:
    if spec.args:
        raise InvalidJob(
            f"Only an mrjob script takes options after `--`, but {spec.args[0]} was given there."
        )


def _import_code(code: Code) -> ModuleType:
    try:
        return import_file(code.path) if code.path else import_source(code.python or "", _INLINE_NAME)
    except ModuleNotFoundError as error:
        in_mrjob = any("/mrjob/" in frame.filename for frame in traceback.extract_tb(error.__traceback__))
        if error.name == "mrjob" or (in_mrjob and error.name in ("distutils", "pipes")):
            raise InvalidJob(f"{error}. mrjob scripts need: pip install 'kubereduce[mrjob]'") from None
        raise


def import_file(path: str) -> ModuleType:
    try:
        with open_file(path, "rb") as file:
            source = decode_source(file.read())
    except (FileNotFoundError, IsADirectoryError):
        raise InvalidJob(f"The job file {path} does not exist.") from None
    if "://" not in path:
        _make_importable(Path(path).parent)
    return import_source(source, path)


def _make_importable(folder: Path) -> None:
    """Before installed packages, but after the standard library, which a job named csv.py must not hide."""
    standard = Path(os.__file__).parent
    places = [i for i, entry in enumerate(sys.path) if Path(entry) in (standard, standard / "lib-dynload")]
    sys.path.insert(max(places, default=-1) + 1, str(folder))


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
