import os
import re
import subprocess
import sys
import sysconfig
from collections import Counter
from pathlib import Path

DEMO = Path(__file__).parents[2] / "scripts/demo.py"


def test_the_demo_counts_the_standard_library_and_cleans_up(tmp_path):
    modules = Path(sysconfig.get_path("stdlib")).glob("[!_]*.py")
    words = Counter(word for module in modules for word in re.findall(rb"[A-Za-z]+", module.read_bytes()))
    run = subprocess.run(
        [sys.executable, DEMO], env=os.environ | {"TMPDIR": str(tmp_path)}, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    assert f"{words[b'self']:,}  self" in run.stdout
    assert f"{words.total():,}  words in all, {len(words):,} of them distinct" in run.stdout
    assert re.search(r"chunk 1: +rack-0/\S+ +\S+ +rack-1/", run.stdout)
    assert list(tmp_path.iterdir()) == []
