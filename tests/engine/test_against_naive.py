"""The result depends on the job and its input, and on nothing else."""

from collections import Counter
from itertools import pairwise
from random import Random

import numpy as np
import pytest

from kubereduce import run
from kubereduce.engine import hashing, keys, ordering
from tests.engine.naive import mapreduce, one_nan, rank
from tests.engine.random_jobs import KEYS, make_steps

JOB = """
from kubereduce import task
from tests.engine.random_jobs import make_steps
steps = make_steps(int(task.params["seed"]))
"""


def comparable(pairs):
    """Keys as a dict sees them; values with their types."""
    return Counter((one_nan(key), repr(value)) for key, value in pairs)


@pytest.mark.parametrize("seed", range(150))
@pytest.mark.fuzz
def test_engine_agrees_with_naive_mapreduce(seed, tmp_path):
    rng = Random(seed)
    lines = [str(rng.random()) for _ in range(rng.choice([1, 20, 200]))]
    (tmp_path / "in.txt").write_text("\n".join(lines))
    (tmp_path / "job.py").write_text(JOB)
    steps = make_steps(seed)

    result = run(
        tmp_path / "job.py",
        [tmp_path / "in.txt"],
        params={"seed": str(seed)},
        reducers=rng.choice([1, 2, 7]),
        split_size=rng.choice([500, 2000, "1Mi"]),
        memory=rng.choice(["200Ki", "1Mi", "512Mi"]),
        debug=True,
    )

    pairs = list(result)
    assert comparable(pairs) == comparable(mapreduce(steps, list(enumerate(lines))))
    if steps[-1].total_order:
        assert [rank(key) for key, _ in pairs] == sorted(rank(key) for key, _ in pairs)


@pytest.mark.parametrize("kind", range(len(KEYS)))
@pytest.mark.fuzz
def test_codes_sort_and_tie_as_their_keys_do(kind):
    rng = Random(kind)
    drawn = [KEYS[kind](rng) for _ in range(5000)]
    codes = keys.encode(keys.from_python(drawn))

    order, starts = ordering.sort(codes)

    assert order.tolist() == sorted(range(len(drawn)), key=lambda row: rank(drawn[row]))
    assert starts[1:].tolist() == [rank(drawn[a]) != rank(drawn[b]) for a, b in pairwise(order)]


@pytest.mark.parametrize("kind", range(len(KEYS)))
@pytest.mark.fuzz
def test_a_key_has_one_code_and_hash_whatever_it_is_batched_with(kind):
    rng = Random(kind)
    drawn = [KEYS[kind](rng) for _ in range(100)]
    together = keys.encode(keys.from_python(drawn))
    alone = [keys.encode(keys.from_python([key])) for key in drawn]

    assert together.to_pylist() == [codes[0].as_py() for codes in alone]
    assert np.array_equal(hashing.hashes(together), [hashing.hashes(codes)[0] for codes in alone])


@pytest.mark.parametrize("count", [1, 2**16, 2**16 + 1, 2**20])
def test_rows_are_ordered_by_label_however_many_labels_there_are(count):
    labels = np.append(count - 1, np.random.default_rng(count).integers(0, count, 100_000))

    assert np.array_equal(ordering.by_label(labels, count), np.argsort(labels, kind="stable"))
