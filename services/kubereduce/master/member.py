"""The etcd member that runs as a child of each master, with its data on the master's volume."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from kubereduce.errors import KubereduceError
from kubereduce.logs import Log
from kubereduce.rpc.credentials import CA_FILE, CERTIFICATE_FILE, KEY_FILE
from kubereduce.rpc.methods import Role
from kubereduce.store.etcd import MAX_OPERATIONS, MAX_REQUEST_BYTES
from kubereduce.store.etcd_client import Etcd, EtcdError

log = Log(__name__)

ALONE_MARK = "force-new-cluster"  # an administrator makes this file; see docs/recovery.md
_SOCKET = "client:0"  # etcd wants host:port even here, and makes a file of that name in its working folder
_MAX_QUOTA_BYTES = 8 << 30
_STOP_SECONDS = 5


class Member:
    def __init__(self, volume: Path, tls: Path, peer_url: str, listen_url: str, quota: int | None) -> None:
        self.peer_url = peer_url
        self._volume = volume.resolve()
        self._data = self._volume / "etcd"
        self._tls = tls.resolve()
        self._listen_url = listen_url
        # Half of the volume, since defragmenting writes a second copy.
        self._quota = quota or min(shutil.disk_usage(volume).total // 2, _MAX_QUOTA_BYTES)
        self._private = tempfile.mkdtemp(prefix="etcd-")
        self._process: subprocess.Popen[bytes] | None = None
        self.etcd = Etcd(f"unix:{self._private}/{_SOCKET}")

    def is_blank(self) -> bool:
        return not any(self._data.glob("member/wal/*.wal"))

    def run(self, members: Sequence[str]) -> None:
        """Runs etcd, and raises when it exits. `members` are peer URLs, and matter only to a blank volume."""
        if self.is_blank() and self._data.exists():  # a start that was cut short, or a log that was lost
            self._data.rename(self._volume / f"etcd-unusable-{time.time_ns()}")
        flags = self._flags(members)
        if (self._volume / ALONE_MARK).exists():
            log.warning("etcd drops its other members")
            (self._volume / ALONE_MARK).unlink()
            flags["force-new-cluster"] = "true"
        # etcd dies with the thread that starts it, so it cannot outlive a master that is killed.
        command = ["setpriv", "--pdeathsig=KILL", "etcd", *(f"--{k}={v}" for k, v in flags.items())]
        environment = {"PATH": os.environ["PATH"], "ETCD_UNSUPPORTED_ARCH": "arm64"}
        self._process = subprocess.Popen(
            command, cwd=self._private, env=environment, stdout=subprocess.DEVNULL
        )
        raise KubereduceError(f"etcd exited with status {self._process.wait()}. Its own log is above.")

    def admit(self, peer_url: str) -> list[str]:
        """Makes room for a blank master. It has forgotten its votes, so it gets a new identity."""
        members = self.etcd.members()
        old = next((member for member in members if peer_url in member.peer_urls), None)
        if any(member.is_learner and member is not old for member in members):
            raise KubereduceError("another master is joining, and etcd takes one at a time")
        if old is None or old.name or not old.is_learner:
            if old:
                self.etcd.remove(old.id)
            self.etcd.add_learner(peer_url)
            log.info("etcd learner added", peer=peer_url)
        return [member.peer_urls[0] for member in self.etcd.members()]

    def voters(self) -> int:
        return sum(not member.is_learner for member in self.etcd.members())

    def upkeep(self) -> None:
        """Whatever fails here, such as a learner that is still behind, is tried on the next round."""
        with suppress(EtcdError):
            self._free_space()
            for member in self.etcd.members():
                if member.is_learner and member.name:
                    self.etcd.promote(member.id)
                    log.info("etcd learner promoted", peer=member.peer_urls[0])

    def stop(self) -> None:
        if self._process:
            self._process.terminate()  # it hands on etcd's own leadership first
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_STOP_SECONDS)
            self._process.kill()
            self._process.wait()
        shutil.rmtree(self._private, ignore_errors=True)

    def _free_space(self) -> None:
        """Past its quota etcd refuses writes, until its history is dropped and someone clears the alarm."""
        status = self.etcd.status()
        if any("NOSPACE" in error for error in status.errors):
            log.warning("etcd is over its quota", quota=self._quota)
            with suppress(EtcdError):  # another member may have been first
                self.etcd.compact(status.header.revision)
            self.etcd.defragment()
            self.etcd.clear_space_alarm(status.header.member_id)

    def _flags(self, members: Sequence[str]) -> dict[str, object]:
        return {
            "name": _name(self.peer_url),
            "data-dir": self._data,
            "initial-cluster": ",".join(f"{_name(url)}={url}" for url in members),
            "initial-cluster-state": "new" if list(members) == [self.peer_url] else "existing",
            "initial-cluster-token": os.urandom(8).hex(),  # a store that is founded anew has a new identity
            "listen-client-urls": f"unix://{_SOCKET}",
            "advertise-client-urls": f"unix://{_SOCKET}",
            "enable-grpc-gateway": "false",
            "listen-peer-urls": self._listen_url,
            "initial-advertise-peer-urls": self.peer_url,
            "peer-trusted-ca-file": self._tls / CA_FILE,
            "peer-cert-file": self._tls / CERTIFICATE_FILE,
            "peer-key-file": self._tls / KEY_FILE,
            "peer-client-cert-auth": "true",
            "peer-cert-allowed-cn": Role.MASTER,  # or any certificate of the CA would do, a job's too
            "experimental-peer-skip-client-san-verification": "true",  # a pod's address is in no certificate
            "pre-vote": "true",  # a member that comes back does not unseat the leader
            "strict-reconfig-check": "false",  # we add only learners, and remove only members with no data
            "max-txn-ops": MAX_OPERATIONS,
            "max-request-bytes": MAX_REQUEST_BYTES,
            "quota-backend-bytes": self._quota,
            "auto-compaction-retention": "1m",
            "snapshot-count": 1000,  # entries wait in memory until a snapshot
            "logger": "zap",
            "log-level": "error",
        }


def _name(peer_url: str) -> str:
    return peer_url.removeprefix("https://")
