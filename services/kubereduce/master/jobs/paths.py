"""From a manifest's paths, which are in the DFS unless they are URLs, to what tasks are given."""

from collections.abc import Iterable
from posixpath import basename

from msgspec.structs import replace

from kubereduce.dfs.paths import SCRATCH, normalize
from kubereduce.errors import OptionError
from kubereduce.master.jobs.scratch import scratch_folder
from kubereduce.resources import DFS_SCHEME, in_dfs
from kubereduce.spec import JobSpec, check_spec
from kubereduce.uploads import upload_folder

_ONLY_IN_THE_POD = ("file://", "local://", "memory://")


def as_url(path: str) -> str:
    inside = in_dfs(path)
    return path if inside is None else DFS_SCHEME + normalize(inside)


def all_in_dfs(paths: Iterable[str]) -> list[str]:
    return [inside for path in paths if (inside := in_dfs(path))]


def uploads_of(spec: JobSpec) -> list[str]:
    named = [*spec.input.paths, spec.output.path, *spec.files, spec.code.path or ""]
    return sorted({folder for path in named if (folder := upload_folder(path))})


def for_tasks(spec: JobSpec, uid: str) -> tuple[JobSpec, list[tuple[str, str]]]:
    """The spec with URLs, and the copies to make so that a late worker runs the same code as the first."""
    check_spec(spec)
    output = spec.output.path
    if output.startswith(_ONLY_IN_THE_POD):
        raise OptionError(f"The output {output} would go with its pod. Name a DFS path or an object store.")
    if f"{as_url(output)}/".startswith(f"{as_url(SCRATCH)}/") and not upload_folder(output):
        raise OptionError(f"The output may not be in {SCRATCH}, which holds the files of running jobs.")
    copies: list[tuple[str, str]] = []

    def frozen(path: str) -> str:
        if (source := in_dfs(path)) is None:
            return path
        copies.append((source, f"{scratch_folder(uid)}/files/{len(copies)}/{basename(normalize(source))}"))
        return as_url(copies[-1][1])

    spec = replace(
        spec,
        input=replace(spec.input, paths=[as_url(path) for path in spec.input.paths]),
        output=replace(spec.output, path=as_url(output)),
        code=replace(spec.code, path=spec.code.path and frozen(spec.code.path)),
        files=[frozen(path) for path in spec.files],
    )
    return spec, copies
