"""What a path in the file system may be. A path names an entry in the master's memory, never a disk."""

import re

from kubereduce.dfs.errors import InvalidRequest

MAX_NAME_BYTES = 255
MAX_PATH_BYTES = 4096
MAX_DEPTH = 128
SCRATCH = "/.scratch"  # left out of listings of the root; what is removed from it skips the trash

Names = tuple[str, ...]

_FORBIDDEN = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")


def parse(path: str) -> Names:
    """The names along a path. As in a shell, `a//b/./c/` is `/a/b/c`."""
    if _FORBIDDEN.search(path):
        raise InvalidRequest(f"{path[:200]!r}: a path may hold no control character, and must be UTF-8")
    names = tuple([name for name in path.split("/") if name and name != "."])
    if ".." in names:
        raise InvalidRequest(f"{path[:200]}: a path may not contain '..'")
    if len(names) > MAX_DEPTH:
        raise InvalidRequest(f"{path[:200]}: a path may be at most {MAX_DEPTH} names deep")
    if len(path.encode()) > MAX_NAME_BYTES:
        if len(join(names).encode()) > MAX_PATH_BYTES:
            raise InvalidRequest(f"{path[:200]}...: a path may be at most {MAX_PATH_BYTES} bytes long")
        if any(len(name.encode()) > MAX_NAME_BYTES for name in names):
            raise InvalidRequest(f"{path[:200]}...: a name may be at most {MAX_NAME_BYTES} bytes long")
    return names


def join(names: Names) -> str:
    return "/" + "/".join(names)


def normalize(path: str) -> str:
    return join(parse(path))


def is_within(names: Names, folder: Names) -> bool:
    return names[: len(folder)] == folder


def is_scratch(names: Names) -> bool:
    return names[:1] == (SCRATCH[1:],)
