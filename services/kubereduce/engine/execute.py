"""The engine's one entry point: run an attempt at a task, and say how it ended."""

import gc
import shutil
import sys

import pyarrow as pa
from msgspec.structs import replace

from kubereduce.engine.attempt import Attempt
from kubereduce.engine.budget import Budget
from kubereduce.engine.failures import CodeError, describe
from kubereduce.engine.map_task import run_map, run_sample
from kubereduce.engine.reduce_task import run_reduce
from kubereduce.engine.workplace import OutputsLost, Workplace
from kubereduce.errors import KubereduceError
from kubereduce.formats.listing import plan_splits
from kubereduce.formats.publish import check_output, publish
from kubereduce.jobs.context import begin_attempt
from kubereduce.jobs.loading import load_job
from kubereduce.jobs.model import Job
from kubereduce.tasks import (
    Done,
    FetchFailed,
    JobContext,
    MapTask,
    Outcome,
    Planned,
    PlanTask,
    PublishTask,
    ReduceTask,
    SampleTask,
    Stats,
    StepShape,
    Task,
)

_loaded: dict[str, Job] = {}


def execute(job: JobContext, task: Task, attempt: str, workplace: Workplace, stats: Stats) -> Outcome:
    """`stats` is kept up to date while the task runs."""
    try:
        if isinstance(task, PublishTask):
            publish(job, task.parts)
            return Done(stats)
        return _run(Attempt(attempt, job, _load(job), workplace, stats), task)
    except OutputsLost as lost:
        return FetchFailed(lost.outputs)
    except Exception as error:
        return describe(error)
    finally:
        shutil.rmtree(workplace.folder / attempt, ignore_errors=True)


def _run(attempt: Attempt, task: PlanTask | SampleTask | MapTask | ReduceTask) -> Outcome:
    if isinstance(task, PlanTask):
        return _plan(attempt, task)
    if isinstance(task, SampleTask):
        begin_attempt(0, task.counters)
        return run_sample(attempt, task)
    counts = begin_attempt(task.index, task.counters)
    attempt.folder.mkdir(parents=True)
    done = run_map(attempt, task) if isinstance(task, MapTask) else run_reduce(attempt, task)
    return replace(done, counters=counts)


def _plan(attempt: Attempt, task: PlanTask) -> Planned:
    check_output(attempt.context)
    steps = [StepShape(step.shuffles, step.total_order, step.reducers) for step in attempt.job.steps]
    context, spec = attempt.context, attempt.context.spec
    if attempt.job.text_as:
        context = replace(context, spec=replace(spec, input=replace(spec.input, format=attempt.job.text_as)))
    return Planned(steps, plan_splits(context, task.slots))


def _load(context: JobContext) -> Job:
    if context.id not in _loaded:
        try:
            _loaded[context.id] = load_job(context.spec)
        except KubereduceError:
            raise
        except (Exception, SystemExit) as error:
            raise CodeError("The job file failed to load") from error
        _skip_pandas()
        _keep_freed_memory(Budget(context.spec.memory_bytes))
        gc.freeze()  # modules and side data live on, so the collector need not walk them again
    return _loaded[context.id]


def _keep_freed_memory(budget: Budget) -> None:
    """glibc gives each freed block back to the kernel, so the next one faults in page by page; but once it
    has seen a large block freed, it keeps smaller ones."""
    bytes(4 * budget.table_bytes)


def _skip_pandas() -> None:
    """Arrow imports pandas, if it is installed, the first time it builds an array. That takes longer than a
    small job. Let it look now and find nothing; it looks again when a job asks for pandas."""
    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        pa.array([])
    finally:
        sys.meta_path.remove(finder)


class _NoPandas:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)
