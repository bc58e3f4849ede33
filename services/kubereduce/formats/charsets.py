"""What an encoding means for finding lines in a file's bytes."""

import codecs
import re
from functools import cache
from typing import NamedTuple

from kubereduce.formats.interface import InputError

_MARKS = {  # UTF-32's little-endian mark starts with UTF-16's, so it comes first
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_ANY_MARK = tuple(_MARKS)
_NOT_TEXT = {  # how other files start
    rb"PAR1\x15": "Parquet; pass --format parquet",
    rb"KRPAIRS\0": "another job's pairs; pass --format pairs",
    rb"\x1f\x8b\x08": "gzip data; give it a name that ends in .gz",
    rb"BZh[1-9]1AY&SY": "bzip2 data; give it a name that ends in .bz2",
    rb"\xfd7zXZ\0": "xz data; give it a name that ends in .xz",
    rb"\x28\xb5\x2f\xfd": "zstd data; give it a name that ends in .zst",
    rb"PK\x03\x04": "a zip archive or a spreadsheet; unpack it, or save it as CSV",
    rb"(?s:.){257}ustar(?:  )?\0": "a tar archive; unpack it",
}
_ANY_NOT_TEXT = re.compile(b"|".join(_NOT_TEXT))
_WITHOUT_MARK = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}
_STATEFUL = ("iso2022", "utf-7", "hz", "idna", "punycode", "unicode-escape", "raw-unicode-escape")


class Charset(NamedTuple):
    codec: str
    lf: bytes
    cr: bytes
    mark: bytes  # the byte order mark at the start of this file, if any


@cache
def check_encoding(encoding: str) -> str:
    """Its usual name."""
    try:
        "\n".encode(encoding)
    except (LookupError, UnicodeError):
        raise InputError(f"--encoding {encoding} is not known; try utf-8, utf-16 or windows-1252") from None
    name = codecs.lookup(encoding).name
    if name.startswith(_STATEFUL):
        raise InputError(f"{encoding} files cannot be read from the middle; convert them to UTF-8")
    return name


def needs_head(encoding: str) -> bool:
    """Whether the middle of a file cannot be read without its byte order mark."""
    return check_encoding(encoding) in ("utf-16", "utf-32")


def charset_of(path: str, head: bytes, encoding: str | None) -> Charset:
    """`head` is the start of the file. With no encoding, the lines will not be decoded."""
    name = check_encoding(encoding or "utf-8")
    if encoding and _ANY_NOT_TEXT.match(head):
        what = next(what for start, what in _NOT_TEXT.items() if re.match(start, head))
        raise InputError(
            f"{path} at offset 0: the file is not text in any --encoding, but {what} "
            "(--format bytes or file would leave it undecoded)"
        )
    if not head.startswith(_ANY_MARK):
        return _charset(_WITHOUT_MARK.get(name, name), b"")
    marks = [mark for mark in _MARKS if head.startswith(mark)]
    for mark in marks:
        if _MARKS[mark].startswith(name.removesuffix("-sig")):
            return _charset(_MARKS[mark], mark)
    if encoding is None:
        return _charset(name, b"")
    marked = _MARKS[marks[0]].removesuffix("-le").removesuffix("-be")
    raise InputError(
        f"{path} at offset 0: the byte order mark says {marked.upper()}, not {name.upper()}; "
        f"pass --encoding {marked}, or --format bytes to leave lines undecoded"
    )


@cache
def _charset(codec: str, mark: bytes) -> Charset:
    return Charset(codec, "\n".encode(codec), "\r".encode(codec), mark)
