"""Jobs that between them use every format and every job feature, and the files that they read."""

import bz2
import gzip
import json
import lzma
import random
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.parquet as pq


@dataclass
class Feature:
    name: str
    code: str | None
    paths: list[str]
    options: dict = field(default_factory=dict)  # as `run()` takes them


TEXT_STEPS = """
from kubereduce import Step, Sum, task

def words(offset, line):
    task.count("lines")
    for word in line.split():
        yield (word, task.path.rpartition("/")[2]), 1

def add(key, counts):
    yield key, sum(counts)

def by_word(key, count):
    yield key[0], (count, key[1])

def commonest_file(word, counts):
    yield word, [*next(counts), task.counters["lines"], task.params["tag"]]

steps = [
    Step(mapper=words, combiner=add, reducer=Sum, partitioner=lambda key, n: len(key[0]) % n),
    Step(mapper=by_word, reducer=commonest_file, sort_values=lambda value: (-value[0], value[1])),
    Step(total_order=True),
]
"""
JOIN = """
def mapper(position, row):
    yield int(row["id"]), {name: value for name, value in row.items() if name != "id"}

def reducer(id, rows):
    yield id, {name: value for row in rows for name, value in row.items()}
"""
BATCH = """
import pyarrow.compute as pc
from kubereduce import Mean, Step, batch

@batch
def prices(table):
    return table["city"], pc.cast(table["price"], "int64")

@batch
def sizes(table):
    return table["key"], pc.list_value_length(table["values"])

def initial(city, size):
    yield city[0], size

steps = [Step(mapper=prices, reducer=sizes), Step(mapper=initial, reducer=Mean)]
"""
WHOLE_FILES = """
import datetime, os
from kubereduce import stream, task
from helpers.naming import last_name

@stream
def mapper(files):
    with task.open("side.txt") as side:
        note = side.read() + os.environ["NOTE"]
    for path, data in files:
        yield (last_name(path), datetime.date(2020, 1, 1)), {"size": len(data), "note": {note}}
"""
PAIRS = """
from kubereduce import Count, Max, Min, Step, stream

def sizes(key, value):
    yield (key[1], len(key[0]), value["size"] % 3, *value["note"]), value["size"]

def coarser(key, size):
    yield key[1:], size

@stream
def as_they_are(groups):
    for key, values in groups:
        yield key[1], max(values)

steps = [
    Step(mapper=sizes, reducer=Min),
    Step(mapper=coarser, reducer=Max),
    Step(reducer=as_they_are),
    Step(reducer=Count),
]
"""
BYTES = """
from kubereduce import Count

def mapper(offset, line):
    yield line[:1].hex(), offset

reducer = Count
"""
MRJOB = """
from mrjob.job import MRJob

class LongWords(MRJob):
    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--least", type=int)

    def mapper(self, _, line):
        self.increment_counter("read", "lines")
        yield from ((word, 1) for word in line.split() if len(word) >= self.options.least)

    def reducer(self, word, counts):
        yield word, sum(counts)

if __name__ == "__main__":
    LongWords.run()
"""

FEATURES = [
    Feature(
        "text-steps",
        TEXT_STEPS,
        ["books", "small/*.txt"],
        {"workers": 2, "reducers": 3, "split_size": "100Ki", "params": {"tag": "é"}},
    ),
    Feature(
        "join",
        JOIN,
        ["tables"],
        {"format": "auto", "output_format": "parquet", "partition_by": "city", "max_bad_records": 1},
    ),
    Feature(
        "batch",
        BATCH,
        ["saved by Excel.CSV"],
        {"format": "csv", "output_format": "csv", "encoding": "cp1252", "delimiter": ";", "skip_rows": 1},
    ),
    Feature(
        "whole-files",
        WHOLE_FILES,
        ["small"],
        {"format": "file", "output_format": "pairs", "files": ["helpers", "side.txt"], "env": {"NOTE": "!"}},
    ),
    Feature("pairs", PAIRS, ["pairs"], {"format": "pairs", "output_format": "jsonl", "overwrite": True}),
    Feature("bytes", BYTES, ["saved by Excel.CSV"], {"format": "bytes", "memory": "128Mi"}),
    Feature("mrjob", MRJOB, ["small"], {"args": ["--least", "4"]}),
    Feature(
        "streaming",
        None,
        ["small"],
        {
            "mapper": "./words.sh",
            "reducer": "uniq -c",
            "files": ["words.sh"],
            "settings": {"mapreduce.job.reduces": "2"},
        },
    ),
]


def write_inputs(folder):
    chance = random.Random(1)
    vocabulary = ["".join(chance.choices("abcdéfg", k=chance.randint(2, 6))) for _ in range(300)]

    def text(lines):
        return "".join(" ".join(chance.choices(vocabulary, k=8)) + "\r\n" for _ in range(lines)).encode()

    cities = ["Århus", "Berlin", "Bonn", "São Paulo"]
    files = {
        "books/plain.txt": b"\xef\xbb\xbf" + text(8000),
        "books/packed/a.gz": gzip.compress(text(100)) + gzip.compress(text(100)),
        "books/packed/b.bz2": bz2.compress(text(100)),
        "books/packed/c.xz": lzma.compress(text(100)),
        "books/packed/d.zst": pa.compress(text(100), "zstd", asbytes=True),
        "books/_hidden": b"\xff",
        "tables/people.csv": ("id,name\n" + "".join(f'{n},"line\n00{n}"\n' for n in range(50))).encode(),
        "tables/cities.jsonl": b"{broken\n"
        + "".join(json.dumps({"id": n, "city": cities[n % 4]}) + "\n" for n in range(50)).encode(),
        "saved by Excel.CSV": (
            "A title\r\ncity;price\r\n" + "".join(f"{chance.choice(cities)};{n}\r\n" for n in range(500))
        ).encode("cp1252"),
        "helpers/naming.py": b"def last_name(path):\n    return path.rpartition('/')[2]\n",
        "words.sh": b"#!/bin/sh\ntr -s ' \\r' '\\n'\n",
        "side.txt": b"from the side",
    }
    files |= {f"small/{number}.txt": text(number % 4) for number in range(30)}
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    (folder / "words.sh").chmod(0o755)
    ages = pa.table({"id": range(50), "age": range(20, 70)})
    pq.write_table(ages, folder / "tables/ages.parquet", row_group_size=10)
