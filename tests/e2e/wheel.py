"""Installs a wheel of this checkout in an environment that has only what the wheel declares."""

import subprocess
import sys
import venv
from importlib import metadata

from packaging.requirements import Requirement

from tests.e2e.sites import ROOT


def install_wheel(folder):
    """Returns the command. The lab reaches no index, so dependencies are linked from this environment."""
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True)
    venv.create(folder / "venv", symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "venv/bin/python"]
    subprocess.run([*pip, "install", "-q", "--no-index", "--no-deps", *folder.glob("*.whl")], check=True)
    (packages,) = folder.glob("venv/lib/python*/site-packages")
    (ours,) = metadata.distributions(name="kubereduce", path=[str(packages)])
    for needed in _dependencies(ours, {""}, {}).values():
        for top in {file.parts[0] for file in needed.files} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(needed.locate_file(top))
    return folder / "venv/bin/kubereduce"


def _dependencies(distribution, extras, found):
    for wanted in map(Requirement, distribution.requires or []):
        applies = not wanted.marker or any(wanted.marker.evaluate({"extra": extra}) for extra in extras)
        if applies and wanted.name not in found:
            found[wanted.name] = metadata.distribution(wanted.name)
            _dependencies(found[wanted.name], {"", *wanted.extras}, found)
    return found
