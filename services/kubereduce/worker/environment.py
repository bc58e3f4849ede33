"""Gives tasks a home and the job's packages, in the one folder that can be written."""

import os
import site
import subprocess
import sysconfig
import venv
from pathlib import Path

from msgspec.structs import replace

from kubereduce.errors import KubereduceError
from kubereduce.logs import Log
from kubereduce.rpc.workers import JobSetup
from kubereduce.tasks import JobContext
from kubereduce.worker.site import ADDRESS_VARIABLE

log = Log(__name__)

_PIP_LINES = 20


def prepare_environment(root: Path, setup: JobSetup, address: str) -> JobContext:
    """Returns the job with all the variables that its task processes need."""
    job, home = setup.context, root / "home"
    home.mkdir(exist_ok=True)
    variables = {"HOME": str(home)} | job.spec.env | {ADDRESS_VARIABLE: address}
    if setup.requirements.strip():
        inherited = os.environ | {"TMPDIR": str(home)} | variables
        variables |= _install(setup.requirements, root / "packages", inherited)
    return replace(job, spec=replace(job.spec, env=variables))


def _install(requirements: str, folder: Path, inherited: dict[str, str]) -> dict[str, str]:
    """Into a virtual environment that sees the image's packages, so pip adds only what they lack."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    (packages / "image.pth").write_text("\n".join(site.getsitepackages()))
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
