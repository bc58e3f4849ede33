"""Gives tasks a home, a temporary folder and the job's packages, in the one folder that can be written."""

import os
import site
import subprocess
import sysconfig
import venv
from pathlib import Path

from kubereduce.errors import KubereduceError
from kubereduce.logs import Log
from kubereduce.rpc.workers import JobSetup

log = Log(__name__)

_PIP_LINES = 20


def prepare_environment(root: Path, setup: JobSetup) -> dict[str, str]:
    """Returns the variables that task processes need."""
    variables = {"HOME": str(root / "home"), "TMPDIR": str(root / "tmp")}
    for folder in variables.values():
        Path(folder).mkdir(exist_ok=True)
    if setup.requirements.strip():
        inherited = os.environ | variables | setup.context.spec.env
        variables |= _install(setup.requirements, root / "packages", inherited)
    return variables


def _install(requirements: str, folder: Path, inherited: dict[str, str]) -> dict[str, str]:
    """Into a virtual environment that sees the image's packages, so pip adds only what they lack."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    link = packages / "image.pth"
    link.write_text("\n".join(site.getsitepackages()))
    listing = folder / "requirements.txt"
    listing.write_text(requirements, encoding="utf-8")
    log.info("installing requirements")
    options = ["--no-cache-dir", "--no-input", "--disable-pip-version-check", "--quiet"]
    pip = subprocess.run(
        [folder / "bin" / "python", "-m", "pip", "install", *options, "--requirement", listing],
        env=inherited,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        check=False,
    )
    if pip.returncode:
        cause = "\n".join(pip.stdout.strip().splitlines()[-_PIP_LINES:])
        raise KubereduceError(f"pip could not install the job's requirements:\n{cause}")
    return {
        "PYTHONPATH": _in_front(packages, inherited.get("PYTHONPATH")),
        "PATH": _in_front(folder / "bin", inherited.get("PATH")),
    }


def _in_front(folder: Path, search_path: str | None) -> str:
    return os.pathsep.join(filter(None, [str(folder), search_path]))
