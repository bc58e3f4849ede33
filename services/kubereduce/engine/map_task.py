"""A map task, and the sample task that tries the mapper on a little of the input."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec.structs import replace

from kubereduce.engine import grouping, keys, mapoutput, merge, partitions
from kubereduce.engine.attempt import Attempt
from kubereduce.engine.bad_records import BadRecords
from kubereduce.engine.calls import Call, Feed
from kubereduce.engine.combining import Combiner
from kubereduce.engine.failures import CodeError
from kubereduce.engine.groups import Groups, gathered
from kubereduce.engine.runs import RunWriter
from kubereduce.formats.interface import Block
from kubereduce.formats.readers import read_split, sample_split
from kubereduce.formats.writers import write_bad_records
from kubereduce.jobs.context import task as user_task
from kubereduce.jobs.model import Style, stream
from kubereduce.sizes import KIB
from kubereduce.tasks import Done, MapTask, Sampled, SampleTask

_SAMPLE_PLACES, _SAMPLE_BLOCK_BYTES = 16, 4 * KIB  # for each reducer, and at each place
_SAMPLE_KEYS_A_BATCH = 64


def run_map(attempt: Attempt, task: MapTask) -> Done:
    spec, budget = attempt.context.spec, attempt.budget
    bad = BadRecords(spec.max_bad_records)
    mapper = _mapper(attempt, task.step, bad)
    block_bytes = budget.table_bytes if Style.BATCH in mapper.style else budget.objects_bytes
    blocks = _tracked(read_split(task.split, spec, block_bytes, bad.unparsed), attempt)
    pairs = mapper(Feed(blocks, attempt.stats))
    if task.reducers:
        done = _send(attempt, task, pairs)
    else:
        done = attempt.write_output(pairs, task.step, task.index)
    attempt.stats.bad_records = len(bad.skipped)
    if not bad.skipped:
        return done
    name = f"step-{task.step + 1}-part-{task.index:05}"
    return replace(
        done, parts=[*done.parts, write_bad_records(attempt.context, attempt.id, name, bad.skipped)]
    )


@stream
def _identity(records: Iterator[Any]) -> Iterator[Any]:
    return records


def _mapper(attempt: Attempt, step: int, bad: BadRecords) -> Call:
    function = attempt.job.steps[step].mapper or _identity
    name = attempt.name_of("mapper", step)
    return Call(function, name, attempt.budget.objects_bytes, bad.skipping if bad.limit else None)


def _tracked(blocks: Iterable[Block], attempt: Attempt) -> Iterator[Block]:
    for block in blocks:
        user_task.path = block.path
        yield block
        attempt.stats.bytes_in += block.size


def _send(attempt: Attempt, task: MapTask, pairs: Iterable[Groups]) -> Done:
    """Combines and partitions the pairs, a buffer at a time."""
    step, budget, stats = attempt.job.steps[task.step], attempt.budget, attempt.stats
    combine = Combiner(step, lambda role: attempt.name_of(role, task.step), budget)
    if merge.maps_sort(step, task.reducers):
        batches = combine(pairs) if step.combiner else gathered(pairs, budget.buffer_bytes)
        batches, frame_bytes = map(grouping.sort, batches), budget.sorted_frame_bytes
    else:
        batches, frame_bytes = combine(pairs), budget.frame_bytes
    index = []
    with mapoutput.output_path(attempt.workplace.folder, attempt.id).open("wb") as file:
        writer = RunWriter(file, frame_bytes)
        for batch in batches:
            for partition, share in partitions.split(batch, step, task):
                run = writer.write([share])
                index.append((partition, run.offset, run.length))
                stats.bytes_out += run.length
            stats.records_out += len(batch.values)
            del batch, share  # before the next buffer fills
        mapoutput.write_index(file, index)
    return Done(stats, digest=writer.digest)


def run_sample(attempt: Attempt, task: SampleTask) -> Sampled:
    """A failure is left for the map task that meets it, which knows exactly where."""
    spec, sample = attempt.context.spec, []
    mapper = _mapper(attempt, task.step, BadRecords(spec.max_bad_records))
    total_bytes = sum(split.size for split in task.splits) or 1
    for split in task.splits:
        places = max(1, _SAMPLE_PLACES * task.reducers * split.size // total_bytes)
        blocks = _tracked(sample_split(split, spec, _SAMPLE_BLOCK_BYTES, places), attempt)
        with suppress(CodeError):
            for batch in gathered(mapper(Feed(blocks)), attempt.budget.frame_bytes):
                wanted = places * _SAMPLE_KEYS_A_BATCH
                rows = np.arange(0, len(batch), max(1, len(batch) // wanted))
                sample.append(keys.encode(batch.keys.take(rows)))
    return Sampled(partitions.choose_bounds(sample, task.reducers))
