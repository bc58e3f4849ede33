"""`-D`: key fields, the key-field partitioner and comparator, and what is refused."""

import random
import re
from decimal import Decimal
from functools import cmp_to_key

import pytest

from kubereduce import JobFailed, run

ADDRESSES = b"11.12.1.2\n11.14.2.3\n11.11.4.1\n11.12.1.1\n11.14.2.2\n"
DOTS = {
    "stream.map.output.field.separator": ".",
    "stream.num.map.output.key.fields": 4,
    "mapreduce.map.output.key.field.separator": ".",
}
COMPARATOR = "mapreduce.partition.keycomparator.options"
PARTITIONER = "mapreduce.partition.keypartitioner.options"


def test_the_partitioner_example_of_hadoops_manual(streaming):
    settings = DOTS | {PARTITIONER: "-k1,2", "mapreduce.job.reduces": 12}
    parts = streaming(ADDRESSES, mapper="cat", reducer="cat", settings=settings)
    assert sorted(filter(None, parts)) == [
        b"11.11.4.1\n",
        b"11.12.1.1\n11.12.1.2\n",
        b"11.14.2.2\n11.14.2.3\n",
    ]


def test_the_comparator_example_of_hadoops_manual(streaming):
    java = "org.apache.hadoop.mapreduce.lib.partition.KeyFieldBasedComparator"
    settings = DOTS | {COMPARATOR: "-k2,2nr", "mapreduce.job.output.key.comparator.class": java}
    (part,) = streaming(ADDRESSES, mapper="cat", reducer="cat", settings=settings)
    assert part == b"11.14.2.2\n11.14.2.3\n11.12.1.1\n11.12.1.2\n11.11.4.1\n"


@pytest.mark.parametrize(
    ("settings", "reducer", "expected"),
    [
        ({}, "cat", b"a:::b::c\nb::2\nd\n"),
        ({"stream.map.output.field.separator": "::"}, "cat", b"a\t:b::c\nb\t2\nd\n"),
        (
            {"stream.map.output.field.separator": "::", "stream.num.map.output.key.fields": 2},
            None,
            b"a:::b\tc\nb::2\nd\n",
        ),
        (
            {"stream.map.output.field.separator": "::", "mapreduce.job.reduces": 0},
            None,
            b"b\t2\nd\na\t:b::c\n",
        ),
        ({"stream.reduce.input.field.separator": "\t"}, "cat", b"a:::b::c\t\nb::2\t\nd\t\n"),
        (
            {"stream.reduce.output.field.separator": ":", "stream.num.reduce.output.key.fields": 2},
            "cat",
            b"a:\t:b::c\nb:\t2\nd\n",
        ),
        ({"mapred.textoutputformat.separator": ","}, "sed 's/::/\t/'", b"a,:b::c\nb,2\nd\n"),
    ],
)
def test_separators(streaming, settings, reducer, expected):
    assert streaming(b"b::2\nd\na:::b::c\n", mapper="cat", reducer=reducer, settings=settings) == [expected]


def part_of(key, first=(1, 1), last=None):
    """One key at a time, as the comparator's manual puts it."""
    fields = key.split(b",")
    starts = [len(b",".join(fields[:i])) + bool(i) for i in range(len(fields))]
    if first[0] > len(fields) or (start := starts[first[0] - 1] + first[1] - 1) >= len(key):
        return None
    if not last or last[0] > len(fields):
        return key[start:]
    return key[start : starts[last[0] - 1] + (last[1] or len(fields[last[0] - 1]))]


def rank(part, flags):
    if part is None or "n" not in flags:
        return (part is not None, part)
    number = re.match(rb"-?\d*(\.\d*)?", part)[0].decode()
    return (True, Decimal(number) if re.search(r"\d", number) else 0)


def random_keys():
    rng = random.Random(7)
    words = [
        b"",
        b"a",
        b"ab",
        b"a\0",
        b"\xff",
        b"0",
        b"-0.0",
        b"007",
        b"7x",
        b"-7",
        b"-7.5",
        b"-10",
        b".5",
        b"1.50",
    ]
    words += [b"1.5", b"10", b"-", b"9007199254740993", b"9007199254740992", "é".encode()]
    return [b",".join(rng.choices(words, k=rng.randint(1, 4))) for _ in range(1500)]


SPECS = {
    "-k2,2n": [((2, 1), (2, 0), "n")],
    "-k1,1r -k 3,3nr": [((1, 1), (1, 0), "r"), ((3, 1), (3, 0), "nr")],
    "-r -k2 -k1n,1": [((2, 1), None, "r"), ((1, 1), (1, 0), "n")],
    "-k1.2,2.1 -k4,9": [((1, 2), (2, 1), ""), ((4, 1), (9, 0), "")],
    "-nr": [((1, 1), None, "nr")],
}


@pytest.mark.parametrize("option", SPECS)
def test_order_and_partitions_against_a_naive_model(streaming, option):
    def compare(one, other):
        for first, last, flags in SPECS[option]:
            a, b = (rank(part_of(key, first, last), flags) for key in (one, other))
            if a != b:
                return 1 if (a > b) != ("r" in flags) else -1
        return (one > other) - (one < other)

    def partition(key):
        code = 0
        for first, last, _ in SPECS[option]:
            for byte in memoryview(part_of(key, first, last) or b"").cast("b"):
                code = 31 * code + byte
        return code % 2**31 % 5

    keys = random_keys()
    settings = {COMPARATOR: option, PARTITIONER: option, "map.output.key.field.separator": ","}
    data = b"".join(key + b"\tv\n" for key in keys)
    parts = streaming(data, mapper="cat", combiner="cat", reducer="cut -f1", settings=settings, reducers=5)
    expected = [
        sorted((key for key in keys if partition(key) == i), key=cmp_to_key(compare)) for i in range(5)
    ]
    assert [part.splitlines() for part in parts] == expected


def test_tuning_is_accepted(streaming):
    names = [
        "mapreduce.map.memory.mb",
        "mapred.job.name",
        "mapreduce.task.io.sort.mb",
        "mapred.map.tasks",
        "dfs.x",
    ]
    assert streaming(b"a\n", mapper="cat", settings=dict.fromkeys(names, 1)) == [b"a\n"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("stream.map.output", "typedbytes"),
        ("textinputformat.record.delimiter", ";"),
        ("mapreduce.input.lineinputformat.linespermap", "1"),
        ("mapreduce.job.output.group.comparator.class", "Mine"),
        ("mapreduce.job.partitioner.class", "com.example.Mine"),
        ("mapreduce.output.fileoutputformat.compress", "true"),
        ("mapreduce.job.reduces", "many"),
        ("stream.num.map.output.key.fields", "0"),
        (COMPARATOR, "-k2,2g"),
    ],
)
def test_what_could_change_the_result_is_refused(streaming, name, value):
    with pytest.raises(ValueError, match=name):
        streaming(b"a\n", mapper="cat", settings={name: value})


@pytest.mark.parametrize("options", [{"settings": {"mapreduce.job.reduces": 0}}, {"args": ["--mapreduce"]}])
def test_a_python_job_takes_neither_settings_nor_script_options(desk, options):
    with pytest.raises(JobFailed, match="mapreduce"):
        run(desk.folder / "job.py", desk.folder / "in.txt", debug=True, **options)
