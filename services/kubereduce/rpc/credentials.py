"""A certificate with its key and its CA, laid out as a Kubernetes TLS Secret is."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from kubereduce.errors import KubereduceError

CA_FILE, CERTIFICATE_FILE, KEY_FILE = FILES = ("ca.crt", "tls.crt", "tls.key")


@dataclass(frozen=True)
class Credentials:
    """All three are PEM."""

    ca: bytes
    certificate: bytes
    key: bytes = field(repr=False)

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        return cls(*(files[name] for name in FILES))

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            return cls(*((folder / name).read_bytes() for name in FILES))
        except OSError as error:
            raise KubereduceError(f"Cannot read {error.filename}: {error.strerror}.") from None

    def files(self) -> dict[str, bytes]:
        return dict(zip(FILES, (self.ca, self.certificate, self.key), strict=True))

    def save(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, content in self.files().items():
            (folder / name).touch(mode=0o600)
            (folder / name).write_bytes(content)
