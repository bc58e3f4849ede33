"""What the tests of the file system's data path share."""

import json
import random
import subprocess
import sys
import time

from click.testing import CliRunner

from kubereduce.cli import main

COMMAND = [sys.executable, "-m", "kubereduce"]
CHUNK = 256 * 1024
BLOCK = 64 * 1024


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def fs(*arguments, stdin=None, exits=0):
    """`kubereduce fs`, in this process, on the file system that $KUBEREDUCE_DFS names."""
    result = CliRunner().invoke(main, ["fs", *map(str, arguments)], input=stdin, catch_exceptions=False)
    assert exits in (None, result.exit_code), result.output
    return result


def fs_json(*arguments, exits=0):
    return json.loads(fs(*arguments, "--json", exits=exits).stdout)


def start_fs(*arguments, **options):
    return subprocess.Popen([*COMMAND, "fs", *map(str, arguments)], stderr=subprocess.PIPE, **options)


def until(condition, seconds=120):
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up, f"never true: {condition.__code__}"
        time.sleep(0.05)
    return result


def tree(folder):
    """Files with their bytes, and folders with None."""
    return {
        str(path.relative_to(folder)): None if path.is_dir() else path.read_bytes()
        for path in folder.rglob("*")
    }


def chunk_files(cluster, chunk="*"):
    return sorted(cluster.folder.glob(f"chunkserver-*/chunks/*/{chunk}"))


def flip(path, offset):
    with path.open("r+b") as file:
        file.seek(offset)
        (byte,) = file.read(1)
        file.seek(offset)
        file.write(bytes([byte ^ 0x10]))
