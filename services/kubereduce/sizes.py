"""Byte counts, spelt as Kubernetes spells them."""

import re
from decimal import Decimal

from kubereduce.errors import OptionError

KIB, MIB, GIB = 2**10, 2**20, 2**30
SIZE_PATTERN = r"^([0-9]{1,18}(?:\.[0-9]{1,9})?)(Ki|Mi|Gi|Ti|k|K|M|G|T)?$"
_UNITS = {None: 1, "Ki": KIB, "Mi": MIB, "Gi": GIB, "Ti": 2**40}
_UNITS |= {"k": 10**3, "K": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}


def parse_size(size: int | str) -> int:
    match = re.fullmatch(SIZE_PATTERN, str(size))
    count = int(Decimal(match[1]) * _UNITS[match[2]]) if match else 0
    if count < 1:
        raise OptionError(f"{size!r} is not a size; write a positive number of bytes, or 512Ki, 64Mi, 2Gi")
    return count


def format_size(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB", "TiB"):
        if count < KIB or unit == "TiB":
            break
        count /= KIB
    return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"
