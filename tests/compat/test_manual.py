"""What the manual shows works: its job files, and shell completion."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from kubereduce import run
from tests.compat.examples import ROOT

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
