import csv
import gzip
import io
import random
import tracemalloc

import pytest

from kubereduce.formats import csv_quotes, limits, sources
from kubereduce.formats.listing import plan_splits
from kubereduce.formats.readers import read_split
from tests.formats.support import blocks, make_job, records, refusal, refuse, saved, values

CLEAN = "id,name\n007,Zoë\n12345678901234567890123,\n"
ROWS = [{"id": "007", "name": "Zoë"}, {"id": "12345678901234567890123", "name": ""}]


def rows_by_python(body, names):
    """Good rows, and the offsets of bad ones. Broken quoting costs the first line of its row."""
    lines = list(io.StringIO(body, newline=""))
    good, bad, index = [], [], 0
    while index < len(lines):
        offset = len((",".join(names) + "\n" + "".join(lines[:index])).encode())
        reader = csv.reader(lines[index:], strict=True)
        try:
            row = next(reader)
        except csv.Error:
            bad.append(offset)
            index += 1
            continue
        if not lines[index].strip(" ,\r\n"):
            pass
        elif len(row) == len(names):
            good.append((offset, dict(zip(names, row, strict=True))))
        else:
            bad.append(offset)
        index += reader.line_num
    return good, bad


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.fuzz
def test_what_python_writes_reads_back_at_every_split_size(tmp_path, seed):
    rng = random.Random(seed)
    names = ["a", 'b\n"c"', "d"][: rng.randint(2, 3)]
    rows = [["".join(rng.choices('x,;"\n\r é\ufeff\0', k=rng.randrange(4))) for _ in names] for _ in range(4)]
    rows = [row for row in rows if "".join(row).strip()]
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(text, delimiter=rng.choice(",;\t"), quoting=quoting).writerows([names, *rows])
    encoding = rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16"])
    path = saved(tmp_path, text.getvalue().encode(encoding))
    unsplit = records(path, "csv", encoding=encoding)
    assert [row for _, row in unsplit] == [dict(zip(names, row, strict=True)) for row in rows]
    for size in range(1, path.stat().st_size, 3 if encoding == "utf-16" else 1):
        assert (
            records(path, "csv", encoding=encoding, split_size=size, block_bytes=rng.choice([9, 999]))
            == unsplit
        )


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.fuzz
def test_any_text_gives_pythons_rows_and_the_same_bad_records_at_any_split(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    for _ in range(8):
        body = "".join(rng.choices(['"', '"', ",", ",", "\n", "\n", "\r", "x", " ", '""', ',"', '"\n'], k=18))
        names = ["a", "b"][: rng.randint(1, 2)]
        path = saved(tmp_path, ",".join(names) + "\n" + body)
        for size in (1, rng.randint(2, 9), 999):
            monkeypatch.setattr(csv_quotes, "_WINDOW_BYTES", rng.choice([1, 2, 5, 999]))
            bad = []
            found = records(path, "csv", split_size=size, block_bytes=rng.choice([4, 999]), on_bad=bad.append)
            assert (found, [record.position for record in bad]) == rows_by_python(body, names), (body, size)


@pytest.mark.parametrize("odd", ["", "\0", "é😀", '5" nail'])
def test_a_table_and_the_dicts_hold_the_same_cells(tmp_path, odd):
    rows = [{"a": f"{number}{odd}", "b": 'x,"\r\n' * (number % 2), "c": ""} for number in range(700)]
    lines = (f'{row["a"]},"{row["b"].replace(chr(34), 2 * chr(34))}",' for row in rows)
    (block,) = blocks(saved(tmp_path, "a,b,c\r\n" + "\r\n".join(lines) + "\r\n"), "csv")
    assert list(block.records()[1]) == block.table().to_pylist() == rows


def test_a_long_cell_full_of_quotes_takes_only_a_few_times_its_size(tmp_path):
    cell = '"k":"v",' * 600_000
    path = saved(tmp_path, 'a,b\n1,"' + cell.replace('"', '""') + '"\n2,y\n')
    tracemalloc.start()
    try:
        rows, peak = values(path, "csv"), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert rows == [{"a": "1", "b": cell}, {"a": "2", "b": "y"}]
    assert peak < 12 * path.stat().st_size  # so a line of 64 MiB fits the default --memory


def test_rows_that_look_the_same_from_inside_their_quotes(tmp_path):
    path = saved(tmp_path, "a\n" + '"\n"\n' * 6000)
    assert values(path, "csv", split_size=4999) == [{"a": "\n"}] * 6000


def test_a_field_that_holds_a_whole_csv_file(tmp_path):
    inner = "1,x\n" * 20_000
    path = saved(tmp_path, f'a,b\n1,"{inner}"\n2,y\n')
    assert values(path, "csv", split_size=9000, block_bytes=500) == [
        {"a": "1", "b": inner},
        {"a": "2", "b": "y"},
    ]


def test_a_quoted_line_break_and_a_header_alone(tmp_path):
    path = saved(tmp_path, 'n,s\n1,"x\n2,y"\n3,z\n')
    assert records(path, "csv") == [(4, {"n": "1", "s": "x\n2,y"}), (14, {"n": "3", "s": "z"})]
    assert [values(saved(tmp_path, text), "csv") for text in ("n,s\n", "n,s", "\n\n", "\ufeff")] == [[]] * 4


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("\ufeff" + CLEAN, {}),
        (CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace("\n", "\r"), {}),
        (CLEAN.rstrip(), {}),
        ("\n,\n" + CLEAN.replace("\n", "\n\n  \n,\n,,,\n"), {}),
        (CLEAN.replace(",", ";"), {}),
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace(",", "\t"), {"delimiter": "\\t"}),
        (CLEAN.replace(",", "|"), {"delimiter": "|"}),
        ("sep=|\r\n" + CLEAN.replace(",", "|"), {}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        (CLEAN.encode("cp1252"), {"encoding": "windows-1252"}),
        ('The "best, people\nof 2024\n\n' + CLEAN, {"skip_rows": 2}),
    ],
)
def test_files_as_people_save_them(tmp_path, content, options):
    for size in (7, 999):
        assert values(saved(tmp_path, content, "Données 1.CSV"), "auto", split_size=size, **options) == ROWS


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("People\n" + CLEAN, ["2 fields", "header has 1", "--skip-rows"]),
        ("People\n\n" + CLEAN.replace(",", ";"), ["semicolons", "--skip-rows"]),
        ("# Exported: today\n# By: me\n" + CLEAN.replace(",", "\t"), ["tabs", "--skip-rows"]),
        ("People,\n" + CLEAN, ["--skip-rows"]),
        ("a,b,,\n1,2,3,4\n", ["2 columns", "no name"]),
        ("a,b,a\n1,2,3\n", ["'a' is repeated"]),
        ("a,b\n1,2\n3\n", ["offset 8", "1 fields", "header has 2"]),
        ("a;b,c\n1;2,3\n", ["commas and semicolons", "--delimiter"]),
        ('a,b\n1,"x\n2,y\n', ["offset 4", "never properly closed"]),
        ('a,b\n1,"x"y\n', ["offset 4", "closing quote"]),
        (b"a,caf\xe9\n1,2\n", ["offset 0", "--encoding"]),
        (b'a,b\n1,"x\n\xe9"\n', ["offset 4", "--encoding"]),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_cause(tmp_path, content, words):
    message = refusal(saved(tmp_path, content), "csv")
    assert [word for word in words if word not in message] == [], message


def test_a_character_cut_short_at_a_line_end_spoils_only_its_row(tmp_path):
    path, bad = saved(tmp_path, b'a,b\n1,\x81\x30\n"x\ny",2\n'), []
    assert values(path, "csv", encoding="gb18030", on_bad=bad.append) == [{"a": "x\ny", "b": "2"}]
    assert [record.position for record in bad] == [4]


def test_one_column_may_hold_a_semicolon(tmp_path):
    path = saved(tmp_path, 'note\nplain\na; b\nplain\n"c;\nd;\ne;"\n')
    assert [row["note"] for row in values(path, "csv")] == ["plain", "a; b", "plain", "c;\nd;\ne;"]


def test_each_file_has_its_own_header_and_tables_hold_strings(tmp_path):
    saved(tmp_path, "a,b\n007,NA\n", "1.csv")
    saved(tmp_path, gzip.compress(b'b;a\n"x\ny";1e3\n'), "2.csv.gz")
    tables = [block.table().to_pydict() for block in blocks(tmp_path, "csv", block_bytes=4)]
    assert tables == [{"a": ["007"], "b": ["NA"]}, {"b": ["x\ny"], "a": ["1e3"]}]


def test_a_row_past_the_limit_is_the_same_bad_record_at_any_split(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MULTILINE_ROW_BYTES", 13)
    path = saved(tmp_path, 'a,b\n1,"x\n2,y\n3,"\n4,"x\n5,y\n6,z"\n')
    for size in range(1, 32):
        bad = []
        rows = values(path, "csv", split_size=size, block_bytes=4, on_bad=bad.append)
        assert [row["a"] for row in rows] == ["1", "5", "6"]
        assert [(record.position, "within 13 B" in record.reason) for record in bad] == [(17, True)]


@pytest.mark.parametrize("row", ["12345,plain\n", '12345,"two\nlines"\n'])
def test_a_split_reads_little_but_its_own_bytes(tmp_path, monkeypatch, row):
    monkeypatch.setattr(limits, "MAX_MULTILINE_ROW_BYTES", 100_000)
    job = make_job(saved(tmp_path, "a,b\n" + row * 200_000), format="csv", split_size=500_000)
    counts, read = [], sources.Source.read
    monkeypatch.setattr(sources.Source, "read", lambda self, count: counts.append(count) or read(self, count))
    for split in plan_splits(job, 1):
        counts.clear()
        assert list(read_split(split, job.spec, 65_536, refuse))
        assert sum(counts) < split.size + 150_000
