"""Reading and writing through the formats' seam, as the engine does."""

import secrets

import pytest

from kubereduce import columns
from kubereduce.formats.interface import InputError
from kubereduce.formats.listing import plan_splits
from kubereduce.formats.publish import check_output, publish
from kubereduce.formats.readers import read_split
from kubereduce.formats.writers import open_writer
from kubereduce.spec import Code, Input, JobSpec, Output
from kubereduce.tasks import JobContext


def make_job(inputs="/nowhere", output="/nowhere-out", format="text", output_format="text", **options):
    paths = [str(path) for path in (inputs if isinstance(inputs, list) else [inputs])]
    scratch = options.pop("scratch", "/no-scratch")
    spec = JobSpec(Input(paths, format), Output(str(output), output_format), Code(python=""), **options)
    return JobContext(secrets.token_hex(4), spec, str(scratch))


def refuse(bad):
    raise InputError(f"{bad.path} at offset {bad.position}: {bad.reason}")


def blocks(inputs, format="text", block_bytes=1 << 20, on_bad=refuse, **options):
    job = make_job(inputs, format=format, **options)
    for split in plan_splits(job, slots=1):
        yield from read_split(split, job.spec, block_bytes, on_bad)


def records(inputs, format="text", **options):
    return [
        pair for block in blocks(inputs, format, **options) for pair in zip(*block.records(), strict=True)
    ]


def values(inputs, format="text", **options):
    return [value for _, value in records(inputs, format, **options)]


def refusal(inputs, format="text", **options):
    with pytest.raises(InputError) as caught:
        records(inputs, format, **options)
    return str(caught.value)


def saved(folder, content, name="input"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def stage(job, *tasks):
    """Each task is a list of batches, and each batch a list of pairs."""
    parts = []
    for index, batches in enumerate(tasks):
        with open_writer(job, f"attempt-{index}", index, final=True) as writer:
            for pairs in batches:
                writer.write(*(columns.from_python([pair[side] for pair in pairs]) for side in (0, 1)))
            parts += writer.finish()
    return parts


def write(output, output_format, *tasks, **options):
    job = make_job(output=output, output_format=output_format, **options)
    check_output(job)
    publish(job, stage(job, *tasks))
    return output


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
