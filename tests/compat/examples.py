"""The commands that examples/README.md lists, and the data for them."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

ROOT = Path(__file__).parents[2]
_LISTED = re.findall(r"^\| `(.+?)` \|", (ROOT / "examples/README.md").read_text(), re.MULTILINE)
COMMANDS = {
    line.split()[0].removesuffix(".py").replace("--mapper", "streaming"): shlex.split(line)
    for line in _LISTED
}


def copy_with_data(folder):
    shutil.copytree(ROOT / "examples", folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("data"))
    runpy.run_path(str(folder / "make_data.py"))["make_data"](folder / "data")
    return folder
