"""Where `submit` puts a job's local files in the DFS, and how an input gets its own name back."""

import re

from kubereduce.dfs.paths import SCRATCH

UPLOADS_PREFIX = f"{SCRATCH}/submit-"

_UPLOAD = re.compile(rf"(?:dfs://)?({re.escape(UPLOADS_PREFIX)}[^/]+)(/.*)")


def input_path(folder: str, local_path: str) -> str:
    return f"{folder}/input{local_path}".rstrip("/")


def original_path(path: str) -> str:
    """What an uploaded input was called on the machine that it came from. Jobs and messages see this."""
    match = _UPLOAD.fullmatch(path)
    return match[2].removeprefix("/input") if match and match[2].startswith("/input/") else path


def upload_folder(path: str) -> str | None:
    """The folder of the `submit` that this path is in."""
    match = _UPLOAD.fullmatch(path)
    return match[1] if match else None
