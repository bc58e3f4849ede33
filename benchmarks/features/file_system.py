"""Each `fs` command and its fsspec twin, beside the shell's command on local files.

Every contestant starts with its own folder, which holds `a`. They must leave the same files and give
the same answer.
"""

import json
import os
import shutil
import subprocess
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import fsspec

from benchmarks.features.data import Inputs
from benchmarks.features.running import command
from benchmarks.features.timing import Sheet, Timed
from kubereduce.dev import DevCluster, Settings

Dfs = Any
BULK = 3  # copies of the text, so that moving it takes longer than starting does


class Command(NamedTuple):
    """{w} is the contestant's folder, {local} the local original of `a`, and {tmp} an empty local folder."""

    shell: str
    ours: str
    fsspec: Callable[[Dfs, dict[str, str]], Any] | None = None
    data: str = "small-files"
    printed: Callable[[bytes], Any] = lambda _: None  # what must agree, of what `ours` prints
    expected: Callable[[Path], Any] = lambda _: None  # the same, from the original
    removed: bool = False  # `a` starts in the trash

    @property
    def start(self) -> str:
        """Where the shell's copy of the original begins."""
        return "{w}.trash" if self.removed else "{w}/a"


def _append(dfs: Dfs, at: dict[str, str]) -> None:
    with Path(at["local"], "0").open("rb") as source, dfs.open(f"{at['w']}/a/0", "ab") as target:
        shutil.copyfileobj(source, target, 2**20)


def _cat(dfs: Dfs, at: dict[str, str]) -> None:
    with Path(at["tmp"], "b").open("wb") as target:
        target.writelines(data for _, data in sorted(dfs.cat(f"{at['w']}/a/*").items()))


def _moving_bytes(data: str) -> dict[str, Command]:
    def put(dfs: Dfs, at: dict[str, str]) -> None:
        dfs.put(at["local"], f"{at['w']}/b", recursive=True)

    def get(dfs: Dfs, at: dict[str, str]) -> None:
        dfs.get(f"{at['w']}/a", f"{at['tmp']}/b", recursive=True)

    return {
        "put": Command("cp -r {local} {w}/b && sync -f {w}", "put {local} {w}/b", put, data),
        "get": Command("cp -r {w}/a {tmp}/b", "get {w}/a {tmp}/b", get, data),
        "cat": Command("cat {w}/a/* > {tmp}/b", "cat {w}/a/* > {tmp}/b", _cat, data),
    }


def _count(folder: Path) -> int:
    return len(list(folder.iterdir()))


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.iterdir())


COMMANDS = {
    **_moving_bytes("bulk"),
    **{f"{name}-many": each for name, each in _moving_bytes("small-files").items()},
    "append": Command(
        "cat {local}/0 >> {w}/a/0 && sync {w}/a/0", "append {w}/a/0 < {local}/0", _append, "bulk"
    ),
    "ls": Command(
        "ls -l {w}/a",
        "ls {w}/a",
        lambda dfs, at: len(dfs.ls(f"{at['w']}/a")),
        printed=lambda out: len(out.splitlines()),
        expected=_count,
    ),
    "stat": Command(
        "stat {w}/a/*",
        "stat --json {w}/a/*",
        lambda dfs, at: sum(dfs.sizes(dfs.glob(f"{at['w']}/a/*"))),
        printed=lambda out: sum(json.loads(line)["size"] for line in out.splitlines()),
        expected=_size,
    ),
    "du": Command(
        "du -sb {w}/a",
        "du {w}/a",
        lambda dfs, at: dfs.du(f"{at['w']}/a"),
        printed=lambda out: int(out.split()[0]),
        expected=_size,
    ),
    "mkdir": Command("mkdir -p {w}/b/c", "mkdir {w}/b/c", lambda dfs, at: dfs.makedirs(f"{at['w']}/b/c")),
    "mv": Command(
        "mv {w}/a {w}/b",
        "mv {w}/a {w}/b",
        lambda dfs, at: dfs.mv(f"{at['w']}/a", f"{at['w']}/b", recursive=True),
    ),
    "cp": Command(
        "cp -r {w}/a {w}/b",
        "cp {w}/a {w}/b",
        lambda dfs, at: dfs.cp(f"{at['w']}/a", f"{at['w']}/b", recursive=True),
    ),
    "rm": Command("rm -r {w}/a", "rm -r {w}/a", lambda dfs, at: dfs.rm(f"{at['w']}/a", recursive=True)),
    "undelete": Command("mv {w}.trash {w}/a", "undelete {w}/a", removed=True),
    "empty-trash": Command("rm -r {w}.trash", "empty-trash {w}", removed=True),
    "df": Command("df {w}", "df"),
    "fsck": Command("cksum {w}/a/*", "fsck --verify {w}/a", data="bulk"),
}


def _bulk(inputs: Inputs, scratch: Path, copies: int) -> Path:
    folder = scratch / f"bulk-{inputs.size}"
    if not folder.exists():
        folder.mkdir()
        text = b"".join(path.read_bytes() for path in inputs["text"].iterdir())
        for number in range(copies):
            (folder / str(number)).write_bytes(text + bytes([number]))
    return folder


def _contents(fs: Any, folder: str) -> dict[str, int | None]:
    found = fs.find(folder, withdirs=True, detail=True)
    data = fs.cat([name for name, info in found.items() if info["type"] == "file"]) if fs.find(folder) else {}
    return {name.removeprefix(folder): zlib.crc32(data[name]) if name in data else None for name in found}


def _fs(line: str, namespace: str | None) -> bytes:
    """`kubereduce fs`, with a last `< FILE` or `> FILE` as in a shell."""
    *words, sign, file = ["fs", *(["-n", namespace] if namespace else []), *line.split()]
    if sign not in ("<", ">"):
        return command(*words, sign, file)
    with Path(file).open("rb" if sign == "<" else "wb") as stream:
        return command(*words, **{"stdin" if sign == "<" else "stdout": stream})


def time_command(
    sheet: Sheet, each: Command, local: Path, scratch: Path, root: str = "", namespace: str | None = None
) -> tuple[Timed, dict[str, Timed]]:
    """The shell's and ours. With a namespace, what is timed goes through the kubeconfig."""
    dfs, disk = fsspec.filesystem("dfs"), fsspec.filesystem("file")
    tmp, original, work = scratch / "tmp", f"{root}/originals{local}", f"{root}/work"
    if not dfs.exists(original):
        dfs.put(str(local), original, recursive=True)

    def timed(fs: Any, folder: str, action: Callable[[dict[str, str]], Any], printed: Callable) -> Timed:
        tmp.mkdir()
        os.sync()
        result = sheet.time(
            partial(action, {"w": folder, "local": str(local), "tmp": str(tmp)}),
            lambda out: (printed(out), _contents(fs, folder), _contents(disk, str(tmp))),
        )
        shutil.rmtree(tmp)
        fs.rm(folder, recursive=True)
        return result

    def on_dfs(action: Callable[[dict[str, str]], Any], printed: Callable) -> Timed:
        dfs.snapshot([(original, f"{work}/a")])
        if each.removed:
            dfs.rm(f"{work}/a", recursive=True)
        return timed(dfs, work, action, printed)

    def in_shell(at: dict[str, str]) -> None:
        subprocess.run(each.shell.format(**at), shell=True, check=True, stdout=subprocess.DEVNULL)

    (scratch / "work").mkdir()
    shutil.copytree(local, each.start.format(w=scratch / "work"))
    baseline = timed(disk, str(scratch / "work"), in_shell, lambda _: each.expected(local))
    ours = {"command line": on_dfs(lambda at: _fs(each.ours.format(**at), namespace), each.printed)}
    if each.fsspec:
        (users := fsspec.filesystem("dfs", namespace=namespace)).exists("/")  # a warm session
        ours["fsspec"] = on_dfs(partial(each.fsspec, users), lambda result: each.expected(local) and result)
    return baseline, ours


def _time_backup(sheet: Sheet, size: str, local: Path, scratch: Path) -> None:
    """On file systems of their own, since a backup holds all names and a restore needs none."""
    saved, names = scratch / f"names-{size}", sorted(path.name for path in local.iterdir())
    listing = sheet.time(lambda: subprocess.check_output(["find", local, "-ls"]), lambda _: names)
    for name in ("backup", "restore"):
        with DevCluster(scratch / f"{name}-{size}", Settings(chunkservers=1)) as cluster:
            fs = partial(command, "fs", env=cluster.env)
            if name == "backup":
                fs("put", local, "/a")
            timed = sheet.time(partial(fs, name, saved))
            found = sorted(entry["name"] for entry in json.loads(fs("ls", "--json", "/a")))
        sheet.add(f"fs/{name}", size, {"find": listing}, {"command line": timed._replace(answer=found)})


def wanted(sheet: Sheet, inputs: Inputs, scratch: Path, copies: int = BULK) -> Iterator[tuple[str, Path]]:
    """Names of commands, each with its original."""
    for name, each in COMMANDS.items():
        if sheet.wants(f"fs/{name}") and (inputs.files > 1 or not name.endswith("-many")):
            yield name, _bulk(inputs, scratch, copies) if each.data == "bulk" else inputs[each.data]


def time_commands(sheet: Sheet, sizes: list[Inputs], scratch: Path) -> None:
    for inputs in sizes:
        for name, local in wanted(sheet, inputs, scratch):
            shell, ours = time_command(sheet, COMMANDS[name], local, scratch)
            sheet.add(f"fs/{name}", inputs.size, {COMMANDS[name].shell.split()[0]: shell}, ours)
        if sheet.wants("fs/backup") or sheet.wants("fs/restore"):
            _time_backup(sheet, inputs.size, inputs["small-files"], scratch)
