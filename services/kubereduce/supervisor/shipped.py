"""Puts a job's `files` into the working directory that its task processes share."""

import fcntl
from pathlib import Path, PurePosixPath

from kubereduce.spec import shipped_name


def place_files(sources: list[str], directory: Path) -> None:
    """The first process to come does the work, and the others wait for it."""
    with directory.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for source in sources:
            target = directory / shipped_name(source)
            if target.exists():
                continue
            if "://" in source:
                # Under another name at first, because a process may be killed half way.
                partial = directory.with_suffix(".partial") / target.name
                _download(source, partial)
                partial.rename(target)
            else:
                target.symlink_to(Path(source).resolve(strict=True))


def _download(url: str, target: Path) -> None:
    import fsspec

    system, root = fsspec.url_to_fs(url)
    root = root.rstrip("/")
    is_folder = system.info(root)["type"] == "directory"
    (target if is_folder else target.parent).mkdir(parents=True, exist_ok=True)
    for path in system.find(root) if is_folder else [root]:
        inner = PurePosixPath(path).relative_to(root)
        if ".." in inner.parts:
            raise OSError(f"{path} would land outside the working directory")
        copy = target / inner
        copy.parent.mkdir(parents=True, exist_ok=True)
        system.get_file(path, str(copy))
        copy.chmod(0o755)  # these stores keep no modes, and Streaming runs shipped scripts
