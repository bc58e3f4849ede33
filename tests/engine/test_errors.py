import pytest

from kubereduce import JobFailed

TEXT = "one two\n\nab\n"


def failure(job, source, text=TEXT, **options):
    with pytest.raises(JobFailed) as caught:
        job(source, text, **options)
    assert "kubereduce/engine" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    "statement", ["yield next(iter(line.split())), 1", "return [(next(iter(line.split())), 1)]"]
)
def test_stop_iteration_fails_the_job_at_its_record(job, statement):
    message = failure(job, f"def mapper(offset, line):\n    {statement}")
    assert "in.txt at offset 8" in message
    assert "StopIteration" in message
    assert statement in message


def test_a_mapper_may_return_nothing(job):
    assert list(job("def mapper(offset, line):\n    return [(line, 1)] if line == 'ab' else None", TEXT)) == [
        ("ab", 1)
    ]


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("yield 'ab'", "expected a (key, value) pair, but got the str 'ab'"),
        ("yield b'ab'", "got the bytes"),
        ("yield {1, 2}", "got the set"),
        ("yield 1, 2, 3", "got the tuple (1, 2, 3)"),
        ("return 'ab', 1", "got the str 'ab'"),
        ("return {(1, 2): 3}", "it returned a dict"),
        ("yield 1, (x for x in line)", "cannot pickle 'generator'"),
        ("raise SystemExit(0)", "SystemExit"),
        ("task.count('n', 0.5)", "'float' object cannot be interpreted as an integer"),
    ],
)
def test_a_mappers_mistake_is_named(job, statement, words):
    message = failure(job, f"def mapper(offset, line):\n    {statement}")
    assert "The mapper of step 1 failed on" in message
    assert words in message


def test_a_reducers_error_names_the_step_and_the_key(job):
    source = """
        def flip(offset, line):
            yield line, len(line)
        def divide(line, lengths):
            yield line, 1 / (next(lengths) - 2)
        steps = [Step(mapper=flip), Step(reducer=divide)]
    """
    message = failure(job, source)
    assert "The reducer of step 2 failed on the key 'ab'" in message
    assert "in divide" in message


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def combiner(k, v):\n    yield 8, 1\nreducer = Sum", "must yield the key that it was given"),
        ("@stream\ndef combiner(g):\n    yield 'z', 1\nreducer = Sum", "but it yielded 'z'"),
        ("partitioner = lambda key, n: n", "The partitioner of step 1 failed on the key"),
        ("sort_values = lambda value: 1 / 0", "ZeroDivisionError"),
        ("sort_values = lambda value: {}", "cannot be of type dict"),
        ("@batch\ndef mapper(t):\n    return t['line'], [1]", "got 3 keys but 1 values"),
        ("@batch\ndef mapper(t):\n    return t", "expected two arrays"),
        ("combiner = Sum\nreducer = Mean", "combine by themselves"),
        ("mapper = 3", "The mapper must be a function"),
        ("steps = [print]", "list of one or more kubereduce.Step"),
        ("def map(k, v): pass", "defines no `mapper`"),
        ("def mapper(:", "SyntaxError"),
        ("import not_installed", "No module named 'not_installed'"),
    ],
)
def test_a_mistake_in_the_job_is_named(job, source, words):
    assert words in failure(job, source)


def test_a_partitioner_cannot_give_one_key_to_two_reducers(job):
    source = """
        def mapper(offset, line):
            yield None, 1
        reducer = Sum
        partitioner = lambda key, n: (task.index + 1) % n
    """
    assert "gave two answers for the key None" in failure(job, source, split_size=4, reducers=2)


def test_a_job_cannot_swallow_an_error_in_its_input(job, tmp_path):
    source = """
        @stream
        def mapper(records):
            try:
                yield from records
            except Exception:
                pass
    """
    assert "not valid ASCII" in failure(job, source, "fine\nnaïve\n", encoding="ascii")


BAD_ON_WORDS = """
    def mapper(offset, line):
        yield "lines", 1
        yield "total", int(line)
    reducer = Sum
"""


def test_a_bad_record_loses_its_pairs_and_is_listed(job, tmp_path):
    result = job(BAD_ON_WORDS, "1\nx\n2\ny\n", tmp_path / "out", max_bad_records=2, reducers=1)
    assert (tmp_path / "out/part-00000").read_text() == "lines\t2\ntotal\t3\n"
    assert result.summary.bad_records == 2
    [listed] = (tmp_path / "out/_bad").iterdir()
    assert listed.read_text().count("invalid literal for int()") == 2


@pytest.mark.parametrize("split_size", [2, 1000])
def test_the_limit_on_bad_records_is_for_the_whole_job(job, split_size):
    message = failure(job, BAD_ON_WORDS, "1\nx\n2\ny\n", max_bad_records=1, split_size=split_size)
    assert "--max-bad-records" in message
