import bz2
import codecs
import gzip
import io
import lzma
import os
import random
import tarfile
import tracemalloc

import pyarrow as pa
import pytest

from kubereduce.formats import line_input, listing
from kubereduce.formats.interface import InputError
from kubereduce.formats.listing import plan_splits
from kubereduce.formats.readers import read_split, sample_split
from tests.formats.support import blocks, make_job, records, refusal, refuse, saved, values

ENCODINGS = [  # the option, the codec, and the mark that the file starts with
    ("utf-8", "utf-8", b""),
    ("utf-8", "utf-8", codecs.BOM_UTF8),
    ("utf-8-sig", "utf-8", codecs.BOM_UTF8),
    ("utf-16", "utf-16-le", codecs.BOM_UTF16_LE),
    ("UTF-16", "utf-16-be", codecs.BOM_UTF16_BE),
    ("utf-16-be", "utf-16-be", b""),
    ("utf-32", "utf-32-be", codecs.BOM_UTF32_BE),
    ("gb18030", "gb18030", b""),
]
COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


def lines_by_python(text, codec, mark):
    position, lines = len(mark), []
    for line in io.StringIO(text, newline=""):
        lines.append((position if lines else 0, line.rstrip("\r\n")))
        position += len(line.encode(codec))
    return lines


@pytest.mark.parametrize(("encoding", "codec", "mark"), ENCODINGS)
@pytest.mark.fuzz
def test_every_split_size_gives_pythons_lines(tmp_path, encoding, codec, mark):
    rng = random.Random(encoding + codec)
    for _ in range(12):
        # U+0A0D and U+0D0A hold the bytes of CR and LF in UTF-16.
        text = "".join(rng.choices("ab\n\n\r\r\x0c\0é\u2028\u0a0d\u0d0a\u0100😀", k=rng.randrange(16)))
        path = saved(tmp_path, mark + text.encode(codec))
        for size in range(1, path.stat().st_size + 2):
            found = records(path, encoding=encoding, split_size=size, block_bytes=rng.choice([1, 5, 7, 999]))
            assert found == lines_by_python(text, codec, mark), (text, size)


@pytest.mark.fuzz
def test_long_lines_cross_blocks_and_splits(tmp_path):
    rng = random.Random(1)
    lengths = rng.choices([0, 1, 254, 255, 256, 257, 1279, 4095, 4096, 9000], k=60)
    text = "".join("x" * length + rng.choice(["\n", "\r\n", "\r"]) for length in lengths)
    path = saved(tmp_path, text)
    for size, block_bytes in [(257, 64), (1000, 4096), (4097, 256), (50_000, 1000), (10**6, 10**6)]:
        assert records(path, split_size=size, block_bytes=block_bytes) == lines_by_python(text, "utf-8", b"")


def test_bytes_are_the_same_lines_undecoded(tmp_path):
    path = saved(tmp_path, codecs.BOM_UTF8 + b"caf\xe9\r\n\n\xff\rlast")
    for size in range(1, 17):
        assert records(path, "bytes", split_size=size) == [
            (0, b"caf\xe9"),
            (9, b""),
            (10, b"\xff"),
            (12, b"last"),
        ]


def test_a_table_has_offsets_and_lines(tmp_path):
    (block,) = blocks(saved(tmp_path, "é\r\n\nb"))
    assert block.table().to_pydict() == {"offset": [0, 4, 5], "line": ["é", "", "b"]}
    assert block.locate(2) == f"{tmp_path}/input at offset 5"


def test_bytes_that_are_not_utf8_name_the_place_and_the_remedies(tmp_path):
    path = saved(tmp_path, b"good\ncaf\xe9 \x80\rfine\n")
    message = refusal(path)
    assert f"{path} at offset 5" in message and "--encoding" in message and "bytes" in message
    assert values(path, encoding="windows-1252") == ["good", "café €", "fine"]
    bad = []
    assert records(path, on_bad=bad.append) == [(0, "good"), (12, "fine")]
    assert [(record.position, record.record) for record in bad] == [(5, "caf\\xe9 \\x80")]


def test_a_byte_order_mark_that_contradicts_the_encoding_is_refused(tmp_path):
    assert "--encoding utf-16" in refusal(saved(tmp_path, "a\n".encode("utf-16")))
    assert "--encoding utf-8" in refusal(saved(tmp_path, "é\n".encode("utf-8-sig")), encoding="cp1252")


@pytest.mark.parametrize("encoding", ["klingon", "rot13", "utf-7", "iso2022_kr"])
def test_an_encoding_that_cannot_be_read_is_refused_by_name(tmp_path, encoding):
    assert encoding in refusal(saved(tmp_path, "a\n"), encoding=encoding)


@pytest.mark.parametrize("extension", COMPRESSORS)
def test_every_member_of_a_compressed_file_is_read(tmp_path, extension):
    compress = COMPRESSORS[extension]
    path = saved(
        tmp_path, compress(b"one\ntw") + compress(b"") + compress(b"o\nthree\n"), f"a.{extension.upper()}"
    )
    assert records(path, split_size=3, block_bytes=5) == [(0, "one"), (4, "two"), (8, "three")]
    assert records(path, "file") == [(str(path), b"one\ntwo\nthree\n")]


@pytest.mark.parametrize("extension", COMPRESSORS)
def test_a_compressed_file_that_is_cut_short_or_damaged_fails(tmp_path, extension):
    member = COMPRESSORS[extension](b"some line\n" * 50)
    whole = member * 2
    damaged = [whole[:length] for length in range(1, len(whole)) if length != len(member)]
    for content in [*damaged, member + b"x" + member[1:], b"plain text\n"]:
        assert "cut short" in refusal(saved(tmp_path, content, f"a.{extension}")), len(content)


@pytest.mark.parametrize("extension", COMPRESSORS)
def test_a_compressed_file_holds_no_memory_once_it_is_read(tmp_path, extension):
    for number in range(20):
        saved(tmp_path, COMPRESSORS[extension](b"a\n"), f"{number}.{extension}")
    tracemalloc.start()
    try:
        assert len(values(tmp_path)) == 20
        assert tracemalloc.get_traced_memory()[0] < 5 * 2**20  # a file's buffer has one MiB
    finally:
        tracemalloc.stop()


def test_a_line_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(line_input, "MAX_LINE_BYTES", 1024)
    assert len(values(saved(tmp_path, "a\n" + "x" * 1023 + "\nb"))) == 3
    for size in (100, 10**6):
        message = refusal(saved(tmp_path, "a\n" + "x" * 1025 + "\nb"), split_size=size)
        assert "at offset 2" in message and "limit of 1.0 KiB" in message


def test_a_whole_file_past_half_the_memory_is_refused(tmp_path):
    assert "--memory" in refusal(saved(tmp_path, gzip.compress(b"x" * 2000), "a.gz"), "file", memory=1000)
    assert "--memory" in refusal(saved(tmp_path, b"x" * 501), "file", memory=1000)


def test_a_file_that_changes_is_read_as_planned_or_refused(tmp_path):
    path = saved(tmp_path, "a\nb\n")
    job = make_job(path)
    (split,) = plan_splits(job, 1)
    path.write_text("a\nb\nc\n")
    assert [block.records()[1] for block in read_split(split, job.spec, 99, refuse)] == [["a", "b"]]
    path.write_text("a\n")
    with pytest.raises(InputError, match=r"became shorter|was changed"):  # a clock may be coarse
        list(read_split(split, job.spec, 99, refuse))


@pytest.mark.parametrize("midway", [False, True])
def test_a_file_that_is_rewritten_is_not_read_in_two_versions(tmp_path, midway):
    os.utime(path := saved(tmp_path, "old\n" * 100), (0, 0))
    job = make_job(path)
    reading = read_split(*plan_splits(job, 1), job.spec, 8, refuse)
    if midway:
        next(reading)
    path.write_text("new\n" * 100)
    with pytest.raises(InputError, match="was changed or replaced"):
        list(reading)


@pytest.mark.parametrize("name", ["input", "new"])  # rewritten in place, and renamed over it
def test_a_longer_file_that_takes_the_name_is_not_taken_for_an_append(tmp_path, name):
    os.utime(path := saved(tmp_path, "old\n"), (0, 0))
    job = make_job(path)
    (split,) = plan_splits(job, 1)
    saved(tmp_path, "a longer line\n", name).replace(path)
    with pytest.raises(InputError, match="was changed or replaced"):
        list(read_split(split, job.spec, 99, refuse))


def test_a_longer_file_with_the_same_time_is_not_read_in_part(tmp_path):
    os.utime(path := saved(tmp_path, "old\n"), (0, 0))
    job = make_job(path)
    (split,) = plan_splits(job, 1)
    os.utime(saved(tmp_path, "a longer line\n"), (0, 0))
    with pytest.raises(InputError, match="was changed or replaced"):
        list(read_split(split, job.spec, 99, refuse))


def test_a_file_that_is_rewritten_while_others_are_listed_is_read_whole(tmp_path, monkeypatch):
    def find_and_rewrite(path, find=listing.find_files):
        found = find(path)
        saved(tmp_path, "a longer line\n")
        return found

    monkeypatch.setattr(listing, "find_files", find_and_rewrite)
    assert values(saved(tmp_path, "old\n")) == ["a longer line"]


def test_an_archive_or_compressed_data_with_no_extension_is_not_read_as_text(tmp_path):
    for extension, compress in COMPRESSORS.items():
        assert f"ends in .{extension}" in refusal(saved(tmp_path, compress(b"a\n")), encoding="latin-1")
    with tarfile.open(path := tmp_path / "a.tar.gz", "w:gz") as archive:
        archive.add(saved(tmp_path, "a\n"))
    assert "a tar archive" in refusal(path)


def test_blocks_account_for_their_split(tmp_path):
    text = "".join(f"{number}\n" for number in range(5000))
    paths = [saved(tmp_path, text), saved(tmp_path, gzip.compress(text.encode()), "b.gz")]
    sizes = [block.size for block in blocks(paths, split_size=7001, block_bytes=1000)]
    assert sum(sizes) == sum(path.stat().st_size for path in paths)


def test_a_sample_comes_from_all_over_the_split(tmp_path):
    job = make_job(saved(tmp_path, "".join(f"{number:04}\n" for number in range(8000))))
    (split,) = plan_splits(job, 1)
    sample = [block.records()[1] for block in sample_split(split, job.spec, 100, places=4)]
    assert [lines[0] for lines in sample] == ["0000", "2000", "4000", "6000"]
    assert all(len(lines) <= 20 for lines in sample)
