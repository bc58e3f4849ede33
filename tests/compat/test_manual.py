"""What the manual shows works. The examples that need a cluster are run by tests/e2e."""

import gzip
import os
import re
import subprocess
import sys
from pathlib import Path

import mrjob
import pytest

from kubereduce import run
from tests.compat.examples import ROOT

MRJOB_EXAMPLE = "mr_most_used_word.py"
BLOCKS = {
    f"{page} {number}": source
    for page in ("README.md", "docs/jobs.md", "docs/migrating.md")
    for number, source in enumerate(
        re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    )
}


@pytest.mark.parametrize("block", BLOCKS)
def test_a_python_block_is_a_job_that_gives_pairs(desk, block):
    assert list(run(desk.write("job.py", BLOCKS[block]), desk.folder / "in.txt", debug=True))


def test_bash_completes_commands_options_choices_and_paths(tmp_path):
    manual = (ROOT / "docs/command-line.md").read_text()
    (set_up,) = re.findall(r'eval "\$\(_KUBEREDUCE_COMPLETE=bash_source kubereduce\)"', manual)
    script = f"""{set_up}
        compopt() {{ COMPREPLY+=("$2"); }}
        offer() {{ COMP_WORDS=(kubereduce "$@") COMP_CWORD=$# COMPREPLY=(); _kubereduce_completion kubereduce
                   echo "${{COMPREPLY[*]}}"; }}
        offer su; offer fs und; offer run --split; offer run --format pa; offer run job.py bo"""
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    offers = subprocess.check_output(["bash", "-c", script], env=env, cwd=tmp_path, text=True).splitlines()
    assert offers == [
        "submit",
        "undelete",
        "--split-size",
        "parquet pairs",
        "default",
    ]  # bash's own file names


def blocks(language, holding):
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    pattern = re.compile(rf"^```(?:{language})\b[^\n]*\n(.*?)^```", re.M | re.S)
    return [block for page in pages for block in pattern.findall(page.read_text()) if holding in block]


RUN_COMMANDS = [
    line.removeprefix("$ ")
    for block in blocks("sh|console", "kubereduce run ")
    for line in block.replace("\\\n", "").splitlines()
    if "kubereduce run " in line
]


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    """The files that the examples take for granted."""
    examples, text = ROOT / "examples", b"to be or\nnot to be\n"
    files = {
        "wordcount.py": (examples / "wordcount.py").read_bytes(),
        "words.py": (examples / "streaming/words.sh").read_bytes(),
        "add.py": (examples / "streaming/add.sh").read_bytes(),
        "sessions.py": b"#!/bin/sh\ncat\n",
        "sales.py": b"def mapper(_, row):\n    yield row['region'], int(row['amount'])\n",
        "mr_top_words.py": Path(mrjob.__file__).with_name("examples").joinpath(MRJOB_EXAMPLE).read_bytes(),
        "stop_words.txt": b"",
        "stop.txt": b"to\n",
        "books/a.txt": text,
        "logs/a.gz": gzip.compress(text),
        "2026/a.csv.gz": gzip.compress(b"region,amount\nnorth,3\n"),
        "events/a.txt": b"ann\t1\tin\nann\t2\tout\n",
    }
    for name, contents in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(contents)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")


@pytest.mark.parametrize("command", RUN_COMMANDS)
def test_a_run_command_gives_output(readers_folder, command):
    printed = subprocess.check_output(["bash", "-o", "pipefail", "-c", command])
    assert printed or any(part.stat().st_size for part in Path().glob("*/part-*"))


@pytest.mark.parametrize("block", blocks("python", "= run("))
def test_a_call_of_run_counts_words(readers_folder, block):
    exec(block, names := {})
    assert names["counts"] == {"to": 2, "be": 2, "or": 1, "not": 1}


def test_the_libraries_example_reads_and_writes(dfs):
    dfs.pipe_file("/sales.csv", b"region,amount\nnorth,3\n")
    (block,) = blocks("python", "import dask")
    subprocess.run([sys.executable, "-c", block], check=True)
    assert dfs.size("/sales.parquet")
    assert dfs.cat_file("/logs/events.txt") == b"added whole, and once\n"
