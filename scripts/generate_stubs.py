"""Writes the protobuf stubs for etcd. With --check, fails if the committed ones are out of date."""

import sys
import tempfile
from pathlib import Path

from grpc_tools import protoc

ROOT = Path(__file__).resolve().parents[1] / "services"
PROTO = "kubereduce/store/etcd.proto"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        if protoc.main(["protoc", f"-I{ROOT}", f"--python_out={folder}", f"--pyi_out={folder}", PROTO]):
            sys.exit(1)
        for made in Path(folder).rglob("*_pb2.*"):
            if made.suffix == ".pyi":
                made.write_text("# mypy: allow-any-generics\n" + made.read_text())
            kept = ROOT / made.relative_to(folder)
            if "--check" not in sys.argv:
                kept.write_bytes(made.read_bytes())
            elif kept.read_bytes() != made.read_bytes():
                sys.exit(f"{kept} is out of date. Run scripts/generate_stubs.py.")


if __name__ == "__main__":
    main()
