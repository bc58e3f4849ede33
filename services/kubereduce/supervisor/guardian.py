"""Clean-up that happens even if this process is killed with SIGKILL."""

import subprocess


def start_guardian(script: str, *arguments: str) -> "subprocess.Popen[bytes]":
    """A shell that leads a new process group, and runs `script` when this process ends.

    It waits on a pipe that the kernel closes. A thread in the guarded process could not do the same,
    because the job's code may hold the interpreter lock for ever.
    """
    return subprocess.Popen(
        ["/bin/sh", "-c", f"trap '' HUP INT TERM; read _; {script}", "kubereduce-guardian", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        process_group=0,
    )


def dismiss(guardian: "subprocess.Popen[bytes]") -> None:
    guardian.kill()
    guardian.communicate()
