import json
import random
import struct
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from kubereduce.formats.interface import InputError
from kubereduce.formats.publish import publish
from kubereduce.formats.results import read_pairs
from kubereduce.formats.spelling import json_text
from kubereduce.formats.writers import open_writer
from tests.formats.support import make_job, write

MAKERS = [
    lambda rng: None,
    lambda rng: rng.random() < 0.5,
    lambda rng: rng.choice([0, -1, 2**63 - 1, rng.randrange(10**6)]),
    lambda rng: rng.choice([1, 10**30]),
    lambda rng: rng.choice([0.0, -0.0, 1.0, 1e16, 1e-5, float("nan"), float("-inf"), rng.random()]),
    lambda rng: "".join(rng.choices('ab é\t\n\r"\\\0\x7f\u2028😀', k=rng.randrange(3))),
    lambda rng: rng.choice(["plain", "\0kubereduce\0"]),
    lambda rng: date(rng.choice([1, 999, 2024]), 1, 2),
    lambda rng: datetime(2024, 1, 2, 3, 4, 5, rng.choice([0, 6]), rng.choice([None, UTC])),
]


def random_maker(rng, depth=2):
    kind = rng.randrange(8 if depth else 4)
    if kind < 4:
        return rng.choice(MAKERS)
    inner = [random_maker(rng, depth - 1) for _ in range(rng.randint(1, 3))]
    return [
        lambda rng: tuple(make(rng) for make in inner),
        lambda rng: [inner[0](rng) for _ in range(rng.randrange(4))],
        lambda rng: {f"k{index}": make(rng) for index, make in enumerate(inner)},
        lambda rng: rng.choice([*inner, MAKERS[0]])(rng),
    ][kind - 4]


def dumps(value):
    return json.dumps(value, ensure_ascii=False, default=lambda day: day.isoformat())


def text_line(key, value):
    def field(item, breakers):
        return item if isinstance(item, str) and not set(item) & set(breakers) else dumps(item)

    if key is None or value is None:
        return field(value if key is None else key, "\r\n")
    return field(key, "\t\r\n") + "\t" + field(value, "\r\n")


def json_line(key, value):
    return dumps(value if key is None else {"key": key, "value": value})


def random_batches(rng):
    makers = [(random_maker(rng), random_maker(rng)) for _ in range(400)]
    return [[(key(rng), value(rng)) for _ in range(rng.randint(1, 6))] for key, value in makers]


@pytest.mark.parametrize(("format", "line"), [("text", text_line), ("jsonl", json_line)])
def test_lines_are_spelt_as_json_dumps_spells_them(tmp_path, format, line):
    batches = random_batches(random.Random(format))
    written = (write(tmp_path / "out", format, batches) / "part-00000").read_bytes().decode()
    assert written.split("\n") == [line(*pair) for pairs in batches for pair in pairs] + [""]


def test_pairs_come_back_with_their_types(tmp_path):
    batches = random_batches(random.Random(3))
    found = list(read_pairs(str(write(tmp_path / "out", "pairs", batches, [])), "pairs"))
    assert repr(found) == repr([pair for pairs in batches for pair in pairs])


def test_every_float_has_pythons_digits():
    rng = random.Random(0)
    numbers = list(struct.unpack("5000d", rng.randbytes(40_000)))
    numbers += [round(rng.random() * 10.0**e, rng.randrange(20)) for e in range(-9, 23) for _ in range(500)]
    numbers += [float(x) for e in range(-9, 23) for x in (10.0**e, np.nextafter(10.0**e, 0), -(10.0**e))]
    assert json_text(pa.array(numbers)).to_pylist() == [json.dumps(number).encode() for number in numbers]


@pytest.mark.parametrize(
    "column",
    [
        pa.array([[1], [2, None], None, [], [3]]),
        pa.array([[["x"]], [["a\n"], []], None], pa.large_list(pa.list_(pa.string()))),
        pa.array([{"a": 0, 'b"': None}, None, {"a": 1, 'b"': [0.5]}]),
        pa.array(["x", "b", None, "b"]).dictionary_encode(),
        pa.array(["x", "long enough to be stored apart\n", None], pa.string_view()),
        pa.array([0, 0.1, None, 3], pa.float32()),
        pa.array([0, 2**64 - 1], pa.uint64()),
        pa.array([None, datetime(2024, 1, 2, 3)], pa.timestamp("ms")),
        pa.array([[0, 0], [1, 2]], pa.list_(pa.int8(), 2)),
    ],
)
def test_columns_from_a_batch_function_are_spelt_like_their_values(column):
    for rows in (column[1:], column[:0]):
        assert json_text(rows).to_pylist() == [
            None if x is None else dumps(x).encode() for x in rows.to_pylist()
        ]


@pytest.mark.parametrize(
    ("value", "spelt"),
    [
        (b"caf\xe9", b"caf\xe9"),
        (b"\xe9\n", b'"\\udce9\\n"'),
        ("\ud800", b'"\\ud800"'),
        (Decimal("1.50"), b"1.50"),
        (np.arange(2), b"[0, 1]"),
        ([np.float32(0.5), np.True_], b"[0.5, true]"),
    ],
)
def test_values_beyond_json(tmp_path, value, spelt):
    assert (
        write(tmp_path / "out", "text", [[("k", value)]]) / "part-00000"
    ).read_bytes() == b"k\t" + spelt + b"\n"


def test_a_value_with_no_text_form_names_its_type_and_the_remedy(tmp_path):
    with pytest.raises(InputError, match=r"type set .* --output-format pairs"):
        write(tmp_path / "out", "text", [[("k", {1})]])


def test_ready_made_lines_are_written_unchanged(tmp_path):
    job = make_job(output=tmp_path / "out")
    with open_writer(job, "a", 0, final=True, raw_lines=True) as writer:
        writer.write(pa.nulls(3), pa.array([b"a\tb\r\n", b"\n", b"\xff\n"]))
        publish(job, writer.finish())
    assert (tmp_path / "out/part-00000").read_bytes() == b"a\tb\r\n\n\xff\n"


def test_dates_and_numpy_scalars_may_be_the_keys_of_a_dict(tmp_path):
    value = [{date(2026, 1, 2): {np.int64(7): 1}}]
    folder = write(tmp_path / "out", "text", [[("a", value)]])
    assert (folder / "part-00000").read_text() == 'a\t[{"2026-01-02": {"7": 1}}]\n'
    with pytest.raises(InputError, match="spelt alike"):
        write(tmp_path / "other", "text", [[("a", {date(2026, 1, 2): 1, "2026-01-02": 2})]])
