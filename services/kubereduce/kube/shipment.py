"""Turns a job that names local files into one for a cluster, and lists what must be uploaded for it."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from kubereduce.formats.finding import find_files
from kubereduce.formats.names import is_hidden
from kubereduce.resources import in_dfs
from kubereduce.spec import JobSpec
from kubereduce.uploads import input_path

_LEFT_BEHIND = ("__pycache__", ".git")


def local_path(location: str) -> str | None:
    """None for a URL, which workers read for themselves."""
    path = location.removeprefix("file://")
    return path if path.startswith("/") else None


def in_manifest(url: str) -> str:
    return in_dfs(url) or url


@dataclass
class Shipment:
    folder: str  # in the DFS
    files: dict[str, str] = field(default_factory=dict)  # the local file for each DFS path
    folders: list[str] = field(default_factory=list)

    def add(self, spec: JobSpec) -> JobSpec:
        """The spec as the cluster is to see it. A local output is written to the DFS first."""
        output = f"{self.folder}/output" if local_path(spec.output.path) else in_manifest(spec.output.path)
        return replace(
            spec,
            input=replace(spec.input, paths=self._add_inputs(spec.input.paths)),
            output=replace(spec.output, path=output),
            code=replace(spec.code, path=spec.code.path and self._add_whole(spec.code.path, "code")),
            files=[self._add_whole(path, "files") for path in spec.files],
        )

    def _add_inputs(self, inputs: list[str]) -> list[str]:
        paths = []
        for location in inputs:
            if not (local := local_path(location)):
                paths.append(in_manifest(location))
                continue
            found = list(find_files(local))
            if found:
                roots = roots_of(found)
            else:  # the output of a job that wrote nothing
                roots = [os.path.normpath(local)]
                found = [f"{roots[0]}/_SUCCESS"]
            self.files |= {input_path(self.folder, path): path for path in found}
            paths += [input_path(self.folder, root) for root in roots]
        return list(dict.fromkeys(paths))

    def _add_whole(self, location: str, kind: str) -> str:
        if not (local := local_path(location)):
            return in_manifest(location)
        source = Path(local)
        target = f"{self.folder}/{kind}/{source.name}"
        if source.is_dir():
            self.folders.append(target)
            self.files |= {f"{target}/{path.relative_to(source)}": str(path) for path in _walk(source)}
        else:
            self.files[target] = local
        return target


def roots_of(files: Collection[str]) -> list[str]:
    """A few inputs that give exactly these files, where there are no others: a manifest has little room.

    A folder leaves out what is hidden in it, so each hidden name that the user chose is an input itself.
    """
    common = PurePosixPath(os.path.commonpath(list(files)))
    roots = set()
    for file in files:
        below = PurePosixPath(file).relative_to(common).parts
        hidden_depths = (depth for depth, name in enumerate(below, 1) if is_hidden(name))
        roots.add(str(common.joinpath(*below[: max(hidden_depths, default=0)])))
    return sorted(roots)


def _walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Follows links, as a local run would, but not round a loop."""
    if (real := folder.resolve()) not in above:
        for path in folder.iterdir():
            if path.is_file():
                yield path
            elif path.is_dir() and path.name not in _LEFT_BEHIND:
                yield from _walk(path, above | {real})
