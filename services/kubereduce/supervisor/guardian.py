"""Clean-up that happens even if this process is killed with SIGKILL."""

import os
import subprocess


def start_guardian(script: str, *arguments: str) -> "subprocess.Popen[bytes]":
    """A shell that leads a new process group, and runs `script` when this process ends.

    It waits on a pipe that the kernel closes. A thread in the guarded process could not do the same,
    because the job's code may hold the interpreter lock for ever.
    """
    _fill_standard_descriptors()
    return subprocess.Popen(
        ["/bin/sh", "-c", f"trap '' HUP INT TERM; read _; {script}", "kubereduce-guardian", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        process_group=0,
    )


def _fill_standard_descriptors() -> None:
    """A daemon may have them closed, and then a pipe of ours would be taken for standard input or error."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)


def dismiss(guardian: "subprocess.Popen[bytes]") -> None:
    guardian.kill()
    guardian.communicate()
