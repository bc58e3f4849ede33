"""Keeps the log of every container, since the kubelet deletes it with its pod."""

import json
import os
from contextlib import suppress
from pathlib import Path


class PodLogs:
    def __init__(self, namespace, folder):
        self._lab = Path(os.environ["KUBECONFIG"]).parent
        self._namespace, self._folder, self._open = namespace, folder, {}
        folder.mkdir()

    def collect(self):
        """A log that is open can be read to its end after it is deleted."""
        present = set(self._lab.glob(f"node-*/log/pods/{self._namespace}_*/*/*.log"))
        for path in present - set(self._open):
            with suppress(FileNotFoundError):
                self._open[path] = path.open("rb")
        for path, log in list(self._open.items()):
            if news := log.read():
                with (self._folder / f"{path.parts[-3].split('_')[1]}.log").open("ab") as kept:
                    kept.write(news)
            if path not in present:
                self._open.pop(path).close()

    def tracebacks(self):
        """Errors that no server expected, each with the whole line."""
        for log in sorted(self._folder.iterdir()):
            for line in log.read_text(errors="replace").splitlines():
                if '"traceback": ' in line and line.endswith("}"):
                    event = json.loads(line[line.index("{") :])
                    yield f"{event['logger']} logged {event['traceback'].splitlines()[-1]}", f"{log}: {line}"
                elif "Traceback (most recent call last)" in line:
                    yield f"{log.stem} printed a traceback", f"{log}: {line}"
