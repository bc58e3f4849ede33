"""Each example, run as its README says, against an answer that is worked out in another way."""

import json
import re
import runpy
from collections import Counter
from contextlib import chdir
from functools import partial

import duckdb
import msgspec
import numpy as np
import pytest
import yaml
from click.testing import CliRunner

from kubereduce import run
from kubereduce.cli import main
from kubereduce.resources import JOB_KIND, MapReduceJobSpec
from tests.compat.examples import COMMANDS, ROOT, copy_with_data


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return copy_with_data(tmp_path_factory.mktemp("examples"))


@pytest.fixture(scope="module")
def books(folder):
    return {path.name: path.read_text() for path in sorted(folder.glob("data/books/*"))}


@pytest.fixture(scope="module")
def counts(books):
    return Counter("".join(books.values()).split())


@pytest.fixture
def lines(folder, tmp_path):
    def of_example(name):
        with chdir(folder):
            done = CliRunner().invoke(main, ["run", "--debug", "-o", str(tmp_path / "out"), *COMMANDS[name]])
        assert done.exit_code == 0, done.output
        return [
            line for part in sorted(tmp_path.glob("out/part-*")) for line in part.read_text().splitlines()
        ]

    return of_example


def pairs(lines):
    return [(key, json.loads(value)) for key, value in (line.split("\t") for line in lines)]


@pytest.mark.parametrize("name", ["wordcount", "streaming"])
def test_word_count(lines, counts, name):
    assert sorted(pairs(lines(name))) == sorted(counts.items())


def test_mrjob_word_count(lines, counts):
    found = {json.loads(word): count for word, count in pairs(lines("mrjob_wordcount"))}
    assert found == {word: count for word, count in counts.items() if len(word) >= 4}


def test_grep(lines, books):
    assert lines("grep") == [line for line in "".join(books.values()).splitlines() if line[0] == "e"] != []


def test_inverted_index(lines, books, counts):
    words = {name: set(text.split()) for name, text in books.items()}
    assert dict(pairs(lines("inverted_index"))) == {
        w: [name for name in books if w in words[name]] for w in counts
    }


def test_total_sort(lines, books):
    assert lines("total_sort") == sorted("".join(books.values()).splitlines())


def test_top_k(lines, counts):
    assert pairs(lines("top_k")) == counts.most_common(5)


def test_join(lines, folder):
    shop = folder / "data/shop"
    query = f"select o.order, name, total from '{shop}/*.jsonl' o join '{shop}/*.csv' on id = customer"
    found = [(int(order), row["name"], row["total"]) for order, row in pairs(lines("join"))]
    assert sorted(found) == sorted(duckdb.sql(query).fetchall())


def test_sessions(lines, folder):
    expected = []
    log = re.findall(r"(\S+) - - \[01/Jan/2026:(\d\d):(\d\d)", (folder / "data/access.log").read_text())
    for visitor in sorted({each[0] for each in log}):
        minutes = np.sort([60 * int(hour) + int(minute) for who, hour, minute in log if who == visitor])
        for visit in np.split(minutes, np.flatnonzero(np.diff(minutes) > 30) + 1):
            start = f"2026-01-01T{visit[0] // 60:02}:{visit[0] % 60:02}:00+00:00"
            expected.append(
                (visitor, {"start": start, "seconds": 60 * np.ptp(visit), "requests": len(visit)})
            )
    assert pairs(lines("sessions")) == expected


def test_matrix_vector(lines, folder):
    rows, columns, values = np.loadtxt(folder / "data/matrix.txt", unpack=True)
    matrix = np.zeros((30, 30))
    matrix[rows.astype(int), columns.astype(int)] = values
    product = matrix @ np.loadtxt(folder / "data/vector.txt")
    assert pairs(lines("matrix_vector")) == [(str(row), value) for row, value in enumerate(product)]


def test_revenue_batch(lines, folder):
    sales = folder / "data/sales.parquet"
    query = f"select region, sum(price * quantity) from '{sales}' where quantity > 0 group by 1"
    assert pairs(lines("revenue_batch")) == sorted(duckdb.sql(query).fetchall())


def test_pagerank(folder):
    shares = np.zeros((30, 30))
    for line in (folder / "data/links.txt").read_text().splitlines():
        page, *links = (int(name[1:]) for name in line.split())
        shares[links, page] = 1 / max(len(links), 1)
    exact = np.linalg.solve(np.eye(30) - 0.85 * shares, np.full(30, 0.15))
    ranks = runpy.run_path(str(folder / "pagerank.py"))["ranks"](
        folder / "data/links.txt", partial(run, debug=True)
    )
    assert ranks == pytest.approx({f"p{page}": rank for page, rank in enumerate(exact)}, abs=0.005)


def test_the_manifests_are_valid():
    resources = [yaml.safe_load(path.read_text()) for path in (ROOT / "manifests").glob("*.yaml")]
    jobs = [msgspec.convert(each["spec"], MapReduceJobSpec) for each in resources if each["kind"] == JOB_KIND]
    assert len(jobs) >= 4
