"""Making the winners' parts the job's output, whole or not at all."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from kubereduce.formats import storage
from kubereduce.formats.finding import find_files, fixed_folder
from kubereduce.formats.interface import InputError
from kubereduce.formats.names import NULL_PARTITION
from kubereduce.formats.snapshot import dfs_scratch
from kubereduce.tasks import JobContext, Part

SUCCESS = "_SUCCESS"
_STAGING_IN_BUCKET = "_staging-"


def staging_path(job: JobContext) -> str:
    """Where attempts write: a place from which the output is one rename, or one copy, away."""
    output = _output(job)
    if storage.is_dfs(output):
        return f"{dfs_scratch(job)}/staging"
    if storage.is_url(output):  # the user's rights may end at the output's prefix
        return f"{output}/{_STAGING_IN_BUCKET}{job.id}"
    return f"{output.rpartition('/')[0]}/.kubereduce-{job.id}"


def check_output(job: JobContext) -> None:
    output = _output(job)
    for path in job.spec.input.paths:
        with storage.reaching(path):
            overlaps = _overlaps(path, output)
        if overlaps:
            raise InputError(f"the output {job.spec.output.path} overlaps the input {path}; write elsewhere")
    with storage.reaching(output):
        _check_vacant(job)
        if storage.is_object_store(output):  # a wrong bucket or missing rights show now, not after the maps
            storage.write_empty(f"{staging_path(job)}/checked")
    for path in filter(None, [job.spec.code.path, *job.spec.files]):
        if _within(storage.canonical(path), output):
            raise InputError(f"the output {job.spec.output.path} holds the job's own {path}; write elsewhere")
    if not storage.is_url(output):
        parent = next(folder for folder in Path(output).parents if folder.exists())
        if not parent.is_dir() or not os.access(parent, os.W_OK | os.X_OK):
            raise InputError(
                f"cannot write the output {output}: {parent} is not a folder that you may write in"
            )
        if os.path.ismount(output):
            raise InputError(
                f"the output {output} is a mount point, which cannot be replaced; name a folder in it"
            )


def publish(job: JobContext, parts: Sequence[Part]) -> None:
    """Safe to repeat after a crash at any point."""
    if not _is_published(job, parts):
        _check_partitions(job.spec.partition_by, parts)
        if storage.is_object_store(_output(job)):
            _publish_by_copying(job, parts)
        else:
            _publish_by_renaming(job, parts)
    discard(job)


def discard(job: JobContext) -> None:
    """Removes what the job has staged. An old output that was moved aside comes back."""
    staging, output = staging_path(job), _output(job)
    if not storage.is_url(output) and storage.exists(f"{staging}/replaced") and not storage.exists(output):
        storage.rename(f"{staging}/replaced", output)
    with storage.reaching(output):
        storage.remove_folder(staging)
    if not storage.is_dfs(job.scratch) and any(map(storage.is_dfs, [output, *job.spec.input.paths])):
        storage.remove_folder(dfs_scratch(job))


def _publish_by_renaming(job: JobContext, parts: Sequence[Part]) -> None:
    staging, output = staging_path(job), _output(job)
    assembled = f"{staging}/output"
    in_place = storage.sizes_under(assembled)
    if SUCCESS not in in_place:
        final = _conformed(job, parts, done=set(in_place))
        storage.place_files([(part.path, f"{assembled}/{part.name}") for part in final])
        storage.write_empty(f"{assembled}/{SUCCESS}")
    # A try that wakes after its job has ended finds staging gone. Names may also clash by case.
    if storage.sizes_under(assembled).keys() != {SUCCESS, *(part.name for part in parts)}:
        raise OSError(f"cannot publish {output}: the files in {assembled} are not the job's parts")
    storage.remove_folder(f"{staging}/attempts")  # tells a later try that the parts have moved on
    _check_vacant(job)
    if not storage.is_dfs(output) and storage.exists(output):
        _sync(assembled)
        storage.rename(output, f"{staging}/replaced")
    storage.rename(assembled, output, job.spec.overwrite)


def _publish_by_copying(job: JobContext, parts: Sequence[Part]) -> None:
    """An object store has no rename, so _SUCCESS goes first and comes back last."""
    from concurrent.futures import ThreadPoolExecutor

    staging, output = staging_path(job), _output(job)
    final = _conformed(job, parts, done=set())
    if not storage.exists(f"{staging}/claimed"):
        _check_vacant(job)
        storage.write_empty(f"{staging}/claimed")
    storage.remove_files([f"{output}/{SUCCESS}"])
    stale = _visible(job).keys() - {part.name for part in final}
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda part: storage.copy_file(part.path, f"{output}/{part.name}"), final))
    storage.remove_files([f"{output}/{name}" for name in stale])
    storage.write_empty(f"{output}/{SUCCESS}")


def _conformed(job: JobContext, parts: Sequence[Part], done: set[str]) -> list[Part]:
    """The parts whose names are not done."""
    if not any(part.schema for part in parts):
        return [part for part in parts if part.name not in done]
    from kubereduce.formats.table_output import conform_parts

    return conform_parts(job.spec, parts, done)


def _is_published(job: JobContext, parts: Sequence[Part]) -> bool:
    """Whether an earlier try got to the end: the output has these parts, and staging no longer does."""
    staging = staging_path(job)
    if not storage.exists(f"{_output(job)}/{SUCCESS}") or storage.exists(f"{staging}/output"):
        return False
    found = _visible(job)
    if found.keys() != {SUCCESS, *(part.name for part in parts)}:
        return False
    if any(found[part.name] != part.size for part in parts if not part.schema):
        return False
    return not parts or not all(storage.exists(part.path) for part in parts)


def _check_partitions(column: str | None, parts: Sequence[Part]) -> None:
    folders = {part.name.partition("/")[0] for part in parts} - {"_bad"}
    if column and folders and all(folder.endswith(f"={NULL_PARTITION}") for folder in folders):
        raise InputError(
            f"--partition-by {column}: no pair has a value there; name key, value or a field of a dict"
        )


def _check_vacant(job: JobContext) -> None:
    output = _output(job)
    if storage.is_file(output):
        raise InputError(f"the output {job.spec.output.path} exists and is a file; name a folder")
    in_bucket = storage.is_object_store(output)
    if not job.spec.overwrite and (_visible(job) if in_bucket else storage.exists(output)):
        raise InputError(f"the output {job.spec.output.path} already exists; pass --overwrite to replace it")


def _visible(job: JobContext) -> dict[str, int]:
    found = storage.sizes_under(_output(job))
    return {name: size for name, size in found.items() if name and not name.startswith(_STAGING_IN_BUCKET)}


def _overlaps(pattern: str, output: str) -> bool:
    folder = fixed_folder(pattern)
    root = storage.canonical(folder)
    if _within(root, output) or (folder == pattern and _within(output, root)):
        return True
    if not storage.exists(output):
        return False
    with suppress(InputError):  # listing reports it
        for path in find_files(pattern):  # a glob or a link may lead into the output
            if _within(storage.canonical(path), output):
                return True
    return False


def _within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def _output(job: JobContext) -> str:
    return storage.canonical(job.spec.output.path)


def _sync(folder: str) -> None:
    """The new output must be on the disk before the old one goes."""
    for name in storage.sizes_under(folder):
        with Path(folder, name).open("rb") as file:
            os.fsync(file.fileno())
