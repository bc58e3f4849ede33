"""The `fs` rows on the lab, through the API server as from a laptop, beside kubectl and a bare pod's disk."""

import os
import shlex
import subprocess
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.cluster_lab import Bench
from benchmarks.features.data import Inputs
from benchmarks.features.file_system import COMMANDS, time_command, wanted
from benchmarks.features.timing import Sheet, Timed

IN_POD = "/tmp/features"
# These move bytes to or from the pod. For any other, `kubectl exec` runs the shell's command there.
TRANSFERS = {
    "put": "{kubectl} cp {local} {pod}:{w}/b",
    "get": "{kubectl} cp {pod}:{w}/a {tmp}/b",
    "cat": "{kubectl} exec {pod} -- sh -c 'cat {w}/a/*' > {tmp}/b",
    "append": "{kubectl} exec -i {pod} -- sh -c 'cat >> {w}/a/0 && sync {w}/a/0' < {local}/0",
}


def time_from_laptop(sheet: Sheet, bench: Bench, sizes: list[Inputs], scratch: Path) -> None:
    rows = [(inputs.size, *row) for inputs in sizes for row in wanted(sheet, inputs, scratch, copies=1)]
    if not rows:
        return
    os.environ.update(bench.env)  # setting up and checking dial the pods directly
    site, pod, work = bench.site, bench.bare_pod("sleep", "infinity"), f"{IN_POD}/work"

    @cache
    def in_pod(local: Path) -> str:
        site.kubectl("exec", pod, "--", "mkdir", "-p", f"{IN_POD}{local.parent}")
        site.kubectl("cp", local, f"{pod}:{IN_POD}{local}")
        return f"{IN_POD}{local}"

    def by_kubectl(name: str, local: Path) -> Timed:
        each = COMMANDS[name]
        reset = f"rm -rf {work} {work}.trash && mkdir {work} && cp -r {in_pod(local)} {each.start} && sync"
        site.kubectl("exec", pod, "--", "sh", "-c", reset.format(w=work))
        line = TRANSFERS.get(
            name.removesuffix("-many"), "{kubectl} exec {pod} -- sh -c " + shlex.quote(each.shell)
        )
        with TemporaryDirectory(dir=scratch) as tmp:
            line = line.format(kubectl=f"kubectl -n {site.namespace}", pod=pod, w=work, local=local, tmp=tmp)
            return sheet.time(
                partial(subprocess.run, line, shell=True, check=True, stdout=subprocess.DEVNULL)
            )

    try:
        bench.seconds_until(f"pods/{pod}", "Running", 0)
        for size, name, local in rows:
            shell, ours = time_command(sheet, COMMANDS[name], local, scratch, bench.root, site.namespace)
            sheet.add(
                f"fs/{name}", size, {"kubectl": by_kubectl(name, local)._replace(answer=shell.answer)}, ours
            )
    finally:
        site.delete_pod(pod, grace_seconds=0)
