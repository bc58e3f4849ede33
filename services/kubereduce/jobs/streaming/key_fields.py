"""Hadoop's key-field comparator and partitioner.

The engine sorts by key alone, so under a comparator a key is a tuple: a rank for each `-k`, then its text.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kubereduce import columns
from kubereduce.columns import Column
from kubereduce.formats import arrays
from kubereduce.formats.arrays import Offsets
from kubereduce.formats.spelling import joined
from kubereduce.jobs.streaming.fields import Fields, text_of
from kubereduce.jobs.streaming.settings import KeySpec

# What does not start with a number counts as zero.
_NUMBER = r"^(?P<sign>-?)0*(?P<whole>[0-9]*)(?:\.(?P<fraction>[0-9]*[1-9]))?"
_MISSING, _NEGATIVE, _OTHER = b"", b"1", b"2"  # a rank's first byte


def sortable(keys: Column, specs: Sequence[KeySpec], separator: bytes) -> Column:
    if not specs:
        return keys.view(pa.large_string())  # UTF-8 or not: the engine sorts strings without copying them
    fields = Fields(text_of(keys, b"\n"), separator)
    return columns.tuples([*(_ranks(fields, spec) for spec in specs), keys])


def key_text(keys: Column) -> Column:
    return keys.flatten()[-1] if columns.holds_tuples(keys) else keys.view(pa.large_binary())


def _ranks(fields: Fields, spec: KeySpec) -> Column:
    part, present = fields.part(spec)
    ranks = _number_ranks(part) if spec.numeric else joined(_OTHER, part)
    ranks = pc.if_else(arrays.flags(present), ranks, arrays.literal(_MISSING))
    return _reversed(ranks) if spec.reverse else ranks


def _number_ranks(texts: Column) -> Column:
    """Exact for any number of digits: the count of whole digits comes first, and then the digits."""
    sign, whole, fraction = pc.extract_regex(texts, _NUMBER).flatten()
    counts = arrays.binaries(_lengths(whole).astype(">u4").tobytes(), 4 * np.arange(len(texts) + 1))
    magnitudes = joined(counts, whole, fraction)
    negative = (_lengths(sign) > 0) & (_lengths(whole) + _lengths(fraction) > 0)
    return pc.if_else(
        arrays.flags(negative), joined(_NEGATIVE, _reversed(magnitudes)), joined(_OTHER, magnitudes)
    )


def _reversed(ranks: Column) -> Column:
    """Ranks in the opposite order. Each gets an end below all content, so that a prefix comes last."""
    ended = joined(pc.replace_substring(ranks, b"\0", b"\0\1"), b"\0\0")
    flipped = ~np.frombuffer(arrays.contents(ended), np.uint8)
    return arrays.binaries(flipped.tobytes(), arrays.bounds_of(_lengths(ended)))


def _lengths(texts: Column) -> Offsets:
    lengths: Offsets = pc.binary_length(texts).to_numpy()
    return lengths


def partitions(keys: Column, reducers: int, specs: Sequence[KeySpec], separator: bytes) -> Offsets:
    """By Hadoop's own hash, 31 * hash + byte, so that each key is in the same part file as there."""
    fields = Fields(text_of(key_text(keys), b"\n"), separator)
    parts = joined(*(fields.part(spec)[0] for spec in specs))
    lengths = _lengths(parts)
    bounds = arrays.bounds_of(lengths)
    weights = np.cumprod(np.append(1, np.full(lengths.max(), 31)), dtype=np.uint32)
    from_end = np.repeat(bounds[1:] - 1, lengths) - np.arange(bounds[-1])
    terms = np.frombuffer(arrays.contents(parts), np.int8).astype(np.uint32)
    sums = np.cumsum(np.append(np.uint32(0), terms * weights[from_end]), dtype=np.uint32)
    return (np.diff(sums[bounds]) & 0x7FFFFFFF).astype(np.int64) % reducers
