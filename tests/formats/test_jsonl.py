import json
import random
from decimal import Decimal

import pytest

from kubereduce.formats.interface import InputError
from tests.formats.support import blocks, records, refusal, saved, values

ATOMS = [
    None,
    True,
    0,
    -7,
    2**63,
    -(10**30),
    0.1,
    1e300,
    float("inf"),
    "",
    "é\u2028\n😀",
    "\ud800",
    "2024-01-02",
]


def random_value(rng, depth=2):
    kind = rng.randrange(4 if depth else 2)
    items = [random_value(rng, depth - 1) for _ in range(rng.randrange(3) if kind > 1 else 0)]
    return items if kind == 2 else dict(zip("ab", items, strict=False)) if kind == 3 else rng.choice(ATOMS)


def table_rows(path, **options):
    return [row for block in blocks(path, "jsonl", **options) for row in block.table().to_pylist()]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.fuzz
def test_every_split_size_gives_pythons_values(tmp_path, seed):
    rng = random.Random(seed)
    text, expected = "", []
    for _ in range(5):
        value = random_value(rng)
        expected.append((len(text), value))
        text += rng.choice(["", " "]) + json.dumps(value) + rng.choice(["\n", "\r\n", "\n\n", "\n \t\n"])
    path = saved(tmp_path, text)
    for size in range(1, len(text) + 1):
        assert repr(records(path, "jsonl", split_size=size, block_bytes=rng.choice([8, 999]))) == repr(
            expected
        )


@pytest.mark.parametrize("read", [lambda block: block.records()[1], lambda block: block.table().to_pylist()])
@pytest.mark.parametrize(
    "lines", [["{oops}"], ['{"a": 8} {"a": 9}'], ['{"a":', "8}"], ['{"a": 1' + "0" * 5000 + "}"]]
)
def test_a_line_that_is_not_one_value_is_a_bad_record(tmp_path, read, lines):
    bad = []
    path = saved(tmp_path, "\n".join(['{"a": 1}', *lines, '{"a": 2}\n']))
    (block,) = blocks(path, "jsonl", on_bad=bad.append)
    assert read(block) == [{"a": 1}, {"a": 2}]
    assert [record.record for record in bad] == [line[:4096] for line in lines]
    assert block.locate(1).endswith(f"offset {path.stat().st_size - 9}")


def test_nesting_past_the_limit_is_refused_by_name(tmp_path):
    deepest, wide = "[" * 256 + "]" * 256 + " ", json.dumps([["[" * 300 + '"']] * 300)
    assert values(saved(tmp_path, f"{deepest}\n{wide}"), "jsonl") == [json.loads(deepest), json.loads(wide)]
    for text in ("[" * 257 + "]" * 257, '{"a":' * 1_000_000):
        assert "limit of 256 levels" in refusal(saved(tmp_path, text), "jsonl")


@pytest.mark.parametrize(
    "rows",
    [
        [{"when": "2024-01-02", "inner": {"at": ["2024-01-02T03:04:05"]}, "zip": "007"}],
        [{"id": 2**63 - 1}, {"id": None}],
        [{"id": 2**64 + 1}, {"id": 1}],
        [{"ids": [10**50 + 1]}, {"ids": []}],
        [{"x": 1e300}, {"x": 1}, {"x": float("inf")}],
        [{}, {}],
        [{"x": [None, None]}, {"x": [None]}],
    ],
)
def test_a_table_keeps_every_value(tmp_path, rows):
    path = saved(tmp_path, "".join(json.dumps(row) + "\n" for row in rows))
    assert table_rows(path) == rows == table_rows(path, block_bytes=8)


def test_a_table_has_a_big_integer_as_a_decimal_and_other_values_in_one_column(tmp_path):
    assert table_rows(saved(tmp_path, f"{2**70}\n")) == [{"value": Decimal(2**70)}]


def test_a_table_keeps_the_columns_of_earlier_rows(tmp_path):
    path = saved(tmp_path, '{"a": 1}\n{"b": 2}\n')
    assert table_rows(path, block_bytes=9) == [{"a": 1}, {"a": None, "b": 2}]


@pytest.mark.parametrize("pair", [(1, "1"), (2**53 + 1, 0.5), (True, 1.0)])
def test_a_field_that_no_column_can_hold_is_refused(tmp_path, pair):
    with pytest.raises(InputError, match="the field 'x' holds"):
        table_rows(saved(tmp_path, "".join(json.dumps({"x": x}) + "\n" for x in pair)))
