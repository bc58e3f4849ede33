"""Where `kubereduce dev DIR` keeps its certificates and sockets, so that clients find them from DIR."""

import hashlib
import os
import shutil
import stat
from pathlib import Path

from kubereduce import names
from kubereduce.errors import KubereduceError
from kubereduce.rpc.credentials import KEY_FILE, Credentials
from kubereduce.rpc.methods import Role


class DevFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().resolve()
        # A socket's path holds about 100 bytes and DIR may be longer. TMPDIR differs between shells.
        digest = hashlib.sha256(os.fsencode(self.path)).hexdigest()[:16]
        self.sockets = Path(f"/tmp/kubereduce-{os.getuid()}-{digest}")

    def prepare(self) -> None:
        """Makes what servers need before they start. Certificates are kept, for clients that outlive them."""
        from datetime import UTC, datetime

        from kubereduce.rpc.authority import issue, needs_renewal, new_authority

        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.sockets.mkdir(mode=0o700, exist_ok=True)
        found = self.sockets.lstat()
        if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
            raise KubereduceError(f"{self.sockets} is not a folder that is yours alone. Remove it.")
        last_written = self.tls(Role.CLIENT) / KEY_FILE
        whole = last_written.exists() and last_written.stat().st_size > 0
        if not whole or needs_renewal(self.credentials(Role.CLIENT), datetime.now(UTC)):
            authority = new_authority("dev")
            for role in (Role.OPERATOR, Role.MASTER, Role.CHUNKSERVER, Role.CLIENT):
                issue(authority, role).save(self.tls(role))

    def address(self, server: str) -> str:
        return f"unix:{self.socket(server)}"

    def socket(self, server: str) -> Path:
        return self.sockets / f"{server}.sock"

    def tls(self, role: Role) -> Path:
        return self.path / "tls" / role

    def credentials(self, role: Role) -> Credentials:
        return Credentials.load(self.tls(role))

    def environment(self, role: Role) -> dict[str, str]:
        """What a server process needs beside its parent's environment."""
        return {names.MASTERS_VARIABLE: self.address("master"), names.TLS_VARIABLE: str(self.tls(role))}

    def remove_sockets(self) -> None:
        shutil.rmtree(self.sockets, ignore_errors=True)
