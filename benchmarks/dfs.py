"""The file system's data path: speed beside bare gRPC over TLS, many small files, and peak memory.

python benchmarks/dfs.py speed [--size 1Gi]
python benchmarks/dfs.py small [--files 20000]
python benchmarks/dfs.py memory [--size 10G]
"""

import filecmp
import hashlib
import os
import resource
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import click
import fsspec
import psutil
from dfs_bare import bare_server

from kubereduce.dev import MASTER, DevCluster, Settings
from kubereduce.devfolder import DevFolder
from kubereduce.rpc.authority import issue, new_authority
from kubereduce.rpc.methods import Role
from kubereduce.sizes import MIB, format_size, parse_size

FS = [sys.executable, "-m", "kubereduce", "fs"]
STREAMS = 4  # as many as put and get use
PIECE = 8 * MIB


class Cost(NamedTuple):
    wall: float
    cpu: float  # of the client and all servers


class OnEtcd(DevCluster):
    """`kubereduce dev`, with the master's store in etcd as on Kubernetes."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, Settings())
        authority = new_authority("benchmark")
        for role in Role:
            issue(authority, role, ["localhost"]).save(DevFolder(folder).tls(role))

    def _arguments(self, name: str) -> list[str]:
        if name != MASTER:
            return super()._arguments(name)
        with socket.create_server(("127.0.0.1", 0)) as unused:
            port = unused.getsockname()[1]
        etcd = [f"--etcd-peers=https://localhost:{port}", f"--etcd-listen=https://127.0.0.1:{port}"]
        return [*super()._arguments(name), *etcd]


@contextmanager
def file_system(parent: Path | None) -> Iterator[tuple[DevCluster, Path]]:
    os.environ["KUBEREDUCE_DFS_TIMING"] = '{"collectAfter": 1}'
    with tempfile.TemporaryDirectory(dir=parent) as scratch, OnEtcd(Path(scratch, "dfs")) as cluster:
        os.environ.update(cluster.env)
        yield cluster, Path(scratch)


def make_file(path: Path, size: int) -> None:
    with path.open("wb") as file:
        for start in range(0, size, PIECE):
            file.write(os.urandom(min(PIECE, size - start)))
        os.fsync(file.fileno())


def cpu_seconds() -> float:
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    running = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))
    return time.process_time() + ended.ru_utime + ended.ru_stime + running


def measure(action: Callable[[], object]) -> Cost:
    cpu, start = cpu_seconds(), time.perf_counter()
    action()
    return Cost(time.perf_counter() - start, cpu_seconds() - cpu)


def command(*arguments: object) -> None:
    subprocess.run([*FS, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


@click.group(help=__doc__, context_settings={"show_default": True})
def main() -> None:
    pass


folder_option = click.option("--folder", type=Path, help="Where the data goes; by default, $TMPDIR.")


@main.command()
@click.option("--size", type=parse_size, default="1Gi")
@click.option("--rounds", default=3, help="The best round of each row counts.")
@folder_option
def speed(size: int, rounds: int, folder: Path | None) -> None:
    """Reads, and writes with three copies. Reads come from the page cache and are dropped."""
    size -= size % (STREAMS * MIB)
    with file_system(folder) as (cluster, scratch), bare_server(cluster.folder) as bare:
        dfs, local = fsspec.filesystem("dfs"), scratch / "file"
        make_file(local, size)

        def write_in_pieces() -> None:
            with local.open("rb") as source, dfs.open("/streamed", "wb") as target:
                shutil.copyfileobj(source, target, MIB)

        def read_in_pieces() -> None:
            with dfs.open("/file") as file:
                while file.read(PIECE):
                    pass

        def three_local_copies() -> None:
            for number in range(3):
                with shutil.copyfile(local, scratch / f"copy-{number}").open("rb") as copy:
                    os.fsync(copy.fileno())

        rows: dict[tuple[str, str], Callable[[], object]] = {
            ("write", "bare gRPC, 1 stream"): lambda: bare.write(size, 1),
            ("write", f"bare gRPC, {STREAMS} streams"): lambda: bare.write(size, STREAMS),
            ("write", "the disk alone, 3 synced copies"): three_local_copies,
            ("write", "fsspec put"): lambda: dfs.put(str(local), "/file"),
            ("write", "fsspec open + write"): write_in_pieces,
            ("write", "kubereduce fs put"): lambda: command("put", local, "/typed", "--overwrite"),
            ("read", "bare gRPC, 1 stream"): lambda: bare.read(size, 1),
            ("read", f"bare gRPC, {STREAMS} streams"): lambda: bare.read(size, STREAMS),
            ("read", "fsspec get"): lambda: dfs.get("/file", os.devnull),
            ("read", "fsspec open + read"): read_in_pieces,
            ("read", "kubereduce fs get"): lambda: command("get", "/file", os.devnull),
            ("read", "kubereduce fs cat"): lambda: command("cat", "/file"),
        }
        costs = [{row: measure(action) for row, action in rows.items()} for _ in range(rounds)]
    best = {row: Cost(*map(min, zip(*(each[row] for each in costs), strict=True))) for row in rows}
    print(f"{format_size(size)}. The yardstick is the faster bare row; for writes, a third of its speed.\n")
    print("| | | MB/s | of the yardstick | MB a CPU-second | of the yardstick |\n|---|---|--:|--:|--:|--:|")
    for (kind, name), cost in best.items():
        bares = [each for row, each in best.items() if row[0] == kind and row[1].startswith("bare")]
        copies = 3 if kind == "write" else 1
        cells = []
        for seconds, bare_seconds in zip(cost, map(min, zip(*bares, strict=True)), strict=True):
            share = "" if name.startswith("bare") else f"{copies * bare_seconds / seconds:.0%}"
            cells += [f"{size / 1e6 / seconds:.0f}", share]
        print("|", " | ".join([kind, name, *cells]), "|")


@main.command()
@click.option("--files", default=20_000)
@click.option("--size", type=parse_size, default="4Ki")
@folder_option
def small(files: int, size: int, folder: Path | None) -> None:
    """A folder of small files, through whole `kubereduce fs` processes."""
    with file_system(folder) as (_, scratch):
        (scratch / "in").mkdir()
        for number in range(files):
            (scratch / f"in/{number}").write_bytes(os.urandom(size))
        print(f"{files:,} files of {format_size(size)}\n\n| | files/s | files a CPU-second |\n|---|--:|--:|")
        for arguments in [
            ("put", scratch / "in", "/in"),
            ("get", "/in", scratch / "out"),
            ("cat", "/in/*"),
            ("ls", "/in"),
        ]:
            cost = measure(lambda arguments=arguments: command(*arguments))
            print(f"| kubereduce fs {arguments[0]} | {files / cost.wall:.0f} | {files / cost.cpu:.0f} |")
        same, *_ = filecmp.cmpfiles(scratch / "in", scratch / "out", map(str, range(files)), shallow=False)
        assert len(same) == files


def digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def peak_bytes(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 if "VmHWM:" in status else 0


def client_peak(*arguments: object, stdin: Path = Path(os.devnull)) -> int:
    """Polled, because a child's ru_maxrss starts from its parent's size."""
    peak = 0
    with stdin.open("rb") as source:
        run = subprocess.Popen([*FS, *map(str, arguments)], stdin=source, stdout=subprocess.DEVNULL)
        while run.poll() is None:
            peak = peak_bytes(run.pid) or peak
            time.sleep(0.01)
    assert run.returncode == 0
    return peak


@main.command()
@click.option("--size", type=parse_size, default="10G", help="The disk needs four times this much.")
@folder_option
def memory(size: int, folder: Path | None) -> None:
    """Peak resident memory while a file is put and read, beside that for a tenth of it."""
    print("| file | fs put | fs get | fs cat | fs put - | largest chunkserver | master |\n|---|" + "--:|" * 6)
    for each in (size // 10, size):
        with file_system(folder) as (cluster, scratch):
            local = scratch / "file"
            make_file(local, each)
            before = digest(local)
            peaks = [client_peak("put", local, "/f")]
            local.unlink()
            peaks += [client_peak("get", "/f", local), client_peak("cat", "/f")]
            assert digest(local) == before
            command("rm", "--skip-trash", "/f")
            while cluster.health().used:
                time.sleep(0.5)
            peaks.append(client_peak("put", "-", "/f", stdin=local))
            servers = {name: peak_bytes(process.pid) for name, process in cluster.processes.items()}
            peaks += [max(servers[name] for name in cluster.chunkservers), servers[MASTER]]
        print("|", " | ".join(map(format_size, [each, *peaks])), "|")


if __name__ == "__main__":
    main()
