"""More data than memory, through the real command."""

import os
import resource
import subprocess
import sys
import textwrap

import pytest

MEMORY_MIB = 192


@pytest.fixture
def measured(tmp_path):
    def run(source, lines, *options, descriptors=1024):
        """Returns the output's lines, and the peak memory of the largest process in MiB."""
        (tmp_path / "job.py").write_text(textwrap.dedent(source))
        (tmp_path / "in.txt").write_text("".join(f"{i}\n" for i in range(lines)))
        peak = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        peak += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        command = [sys.executable, "-m", "kubereduce", "run", "job.py", "in.txt", "-o", "out", "--debug"]
        done = subprocess.run(
            [sys.executable, "-c", peak, *command, "--reducers", "1", *options],
            cwd=tmp_path,
            # Arrow's allocator gives memory back by the clock. Never is the worst case, at any speed.
            env={**os.environ, "MIMALLOC_PURGE_DELAY": "-1"},
            stdout=subprocess.PIPE,
            check=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors)),
        )
        mebibytes = int(done.stdout) / (2**20 if os.uname().sysname == "Darwin" else 2**10)
        return (tmp_path / "out/part-00000").read_text().splitlines(), mebibytes

    return run


def test_distinct_words_that_do_not_fit_are_counted_inside_the_limit(measured):
    source = """
        from kubereduce import Step, Sum
        def words(offset, line):
            for i in range(1000):
                yield f"{(int(line) * 1000 + i) * 7919 % 2_500_000:090}", 1
        def counts(word, count):
            yield count, 1
        steps = [Step(mapper=words, reducer=Sum), Step(mapper=counts, reducer=Sum)]
    """
    lines, mebibytes = measured(source, 3000, "--memory", f"{MEMORY_MIB}Mi")
    assert lines == ["1\t2000000", "2\t500000"]
    assert mebibytes < MEMORY_MIB


def test_five_million_values_of_one_key_stream_in_input_order(measured):
    source = """
        def mapper(offset, line):
            for i in range(int(line) * 10**6, (int(line) + 1) * 10**6):
                yield "hot", f"{i:040}"
        def reducer(key, values):
            yield key, sum(int(value) == i for i, value in enumerate(values))
    """
    lines, mebibytes = measured(source, 5, "--memory", f"{MEMORY_MIB}Mi")
    assert lines == ["hot\t5000000"]
    assert mebibytes < MEMORY_MIB


def test_thousands_of_spills_merge_with_few_descriptors(measured):
    source = """
        def mapper(offset, line):
            yield int(line) * 7919 % 2100, "x" * 1100
        def reducer(key, values):
            yield key, len(list(values))
    """
    lines, _ = measured(source, 2100, "--memory", "32Ki", descriptors=64)
    assert lines == [f"{key}\t1" for key in range(2100)]


def test_large_values_after_small_ones_stay_inside_the_limit(measured):
    source = """
        from kubereduce import Count
        def mapper(offset, line):
            yield from (("key", "small") for _ in range(20_000))
            yield from (("key", f"{i:030000}") for i in range(8000))
        reducer = Count
    """
    lines, mebibytes = measured(source, 1, "--memory", f"{MEMORY_MIB}Mi")
    assert lines == ["key\t28000"]
    assert mebibytes < MEMORY_MIB


def test_long_tuple_keys_are_sorted_inside_the_limit(measured):
    source = """
        from kubereduce import stream
        def mapper(offset, line):
            for i in range(150_000):
                yield (f"{i * 7919 % 150_000:0500}", 0), None
        @stream
        def reducer(groups):
            yield "in place", sum(int(key[0]) == i for i, (key, _) in enumerate(groups))
    """
    lines, mebibytes = measured(source, 1, "--memory", f"{MEMORY_MIB}Mi")
    assert lines == ["in place\t150000"]
    assert mebibytes < MEMORY_MIB


def test_keys_and_values_of_mixed_types_are_summed_inside_the_limit(measured):
    source = """
        from kubereduce import Sum
        def mapper(offset, line):
            yield from ((i, 1) for i in range(410_000))
            yield from (((0, "a"), 0.5), (0, 0.5))
        reducer = Sum
    """
    lines, mebibytes = measured(source, 1, "--memory", f"{MEMORY_MIB}Mi")
    assert (len(lines), lines[:2], lines[-1]) == (410_001, ["0\t1.5", "1\t1"], '[0, "a"]\t0.5')
    assert mebibytes < MEMORY_MIB


def test_the_values_of_a_long_hot_key_are_sorted_inside_the_limit(measured):
    source = """
        HOT = "h" * 4000
        def mapper(offset, line):
            yield from ((f"{i:04}", i) for i in range(3000))
            yield from ((HOT, -i) for i in range(30_000))
        def reducer(key, values):
            yield key[:4], next(values)
        sort_values = True
    """
    lines, mebibytes = measured(source, 1, "--memory", f"{MEMORY_MIB}Mi")
    assert (len(lines), lines[-1]) == (3001, "hhhh\t-29999")
    assert mebibytes < MEMORY_MIB
