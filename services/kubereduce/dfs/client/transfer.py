"""Copies between local files and the file system: several chunks at once, small files in batches.

Memory stays flat, because bytes pass through a frame at a time and a broken chain reads its file again.
"""

import os
import stat
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from io import BufferedReader
from pathlib import Path, PurePosixPath
from typing import BinaryIO, NamedTuple, TypeVar

from kubereduce.dfs.blocks import FRAME
from kubereduce.dfs.client.localfiles import LocalRange, Progress, replacing
from kubereduce.dfs.client.parallel import grouped, in_parallel
from kubereduce.dfs.client.reading import SMALL_FILE, FileReader, read_small_files
from kubereduce.dfs.client.session import Client
from kubereduce.dfs.client.writing import BATCH_BYTES, BATCH_CHUNKS, Content, StreamWriter, Upload
from kubereduce.dfs.errors import AlreadyExists, InvalidRequest, IsAFolder, NotAFolder
from kubereduce.dfs.messages import MAX_FILE_CHUNKS, Chunk, Entry, NewFile
from kubereduce.sizes import MIB, format_size

T = TypeVar("T")

_SEGMENT = 32 * MIB  # of a file, for one thread to get


def _quiet(_: int) -> None:
    pass


def check_targets(client: Client, paths: Sequence[str], overwrite: bool) -> None:
    """Refuses before any byte is sent what the commit would refuse after."""
    parents = {path.rpartition("/")[0] for path in paths}
    above = sorted({str(each) for parent in parents for each in PurePosixPath(parent or "/", "-").parents})
    found = client.lookup([*above, *paths])
    for entry in filter(None, found[: len(above)]):
        if not entry.is_folder:
            raise NotAFolder(f"{entry.path} is not a folder")
    for entry in filter(None, found[len(above) :]):
        if entry.is_folder:
            raise IsAFolder(f"{entry.path} is a folder")
        if not overwrite:
            raise AlreadyExists(f"{entry.path} exists")


class _Piece(NamedTuple):
    file: int
    whole: bool
    content: Content


def put(
    client: Client, pairs: Sequence[tuple[str, str]], overwrite: bool, progress: Progress = _quiet
) -> None:
    """Stores each local file under its target. No file appears until all are stored."""
    check_targets(client, [target for _, target in pairs], overwrite)
    chunks: list[list[Chunk]] = [[] for _ in pairs]

    with Upload(client) as upload:

        def send(batch: list[_Piece]) -> list[tuple[int, Chunk]]:
            contents = [piece.content for piece in batch]
            stored = upload.store(contents, together=all(piece.whole for piece in batch))
            return [(piece.file, chunk) for piece, chunk in zip(batch, stored, strict=True)]

        def pieces() -> Iterator[_Piece]:
            for index, (source, _) in enumerate(pairs):
                found = Path(source).stat()
                if stat.S_ISREG(found.st_mode) and found.st_size:
                    yield from _cut(index, source, found, client.chunk_size, progress)
                else:  # a pipe, or a file that does not tell its size
                    with Path(source).open("rb") as stream:
                        chunks[index] = store_stream(upload, stream, progress)

        for sent in in_parallel(send, _grouped(pieces(), lambda piece: piece.content.size)):
            for index, chunk in sent:
                chunks[index].append(chunk)
        upload.create(
            [NewFile(target, own) for (_, target), own in zip(pairs, chunks, strict=True)], overwrite
        )


def store_stream(upload: Upload, stream: BinaryIO, progress: Progress = _quiet) -> list[Chunk]:
    # `read` waits on an idle pipe for the rest of its count, even after a Ctrl-C.
    read = stream.read1 if isinstance(stream, BufferedReader) else stream.read
    with closing(StreamWriter(upload)) as writer:
        while data := read(FRAME):
            writer.write(data)
            progress(len(data))
        return writer.finish()


def _cut(
    index: int, source: str, found: os.stat_result, chunk_size: int, progress: Progress
) -> Iterator[_Piece]:
    if found.st_size > MAX_FILE_CHUNKS * chunk_size:
        raise InvalidRequest(
            f"{source} is too large: a file holds {MAX_FILE_CHUNKS:,} chunks of {format_size(chunk_size)}"
        )
    for start in range(0, found.st_size, chunk_size):
        local = LocalRange(source, found, start, min(chunk_size, found.st_size - start), progress)
        yield _Piece(index, found.st_size <= chunk_size, Content(local.size, local.frames))


def get(client: Client, pairs: Sequence[tuple[Entry, str]], progress: Progress = _quiet) -> None:
    """Fetches entries, looked up with their chunks. Each local file appears whole or not at all."""
    for folder in {Path(path) if entry.is_folder else Path(path).parent for entry, path in pairs}:
        folder.mkdir(parents=True, exist_ok=True)
    files = [(entry, path) for entry, path in pairs if not entry.is_folder]

    def save_small(batch: list[tuple[Entry, str]]) -> None:
        for (_, path), data in zip(batch, read_small_files(client, [e for e, _ in batch]), strict=True):
            with replacing(path) as file:
                file.write(data)
            progress(len(data))

    def save(entry: Entry, path: str) -> None:
        with replacing(path) as file:
            _save_large(FileReader(client, entry), file, progress)

    small = _grouped((pair for pair in files if pair[0].size <= SMALL_FILE), lambda pair: pair[0].size)
    in_parallel(save_small, small)
    in_parallel(lambda pair: save(*pair), (pair for pair in files if SMALL_FILE < pair[0].size <= _SEGMENT))
    for entry, path in files:
        if entry.size > _SEGMENT:
            save(entry, path)


def send_to(client: Client, entries: Sequence[Entry], stream: BinaryIO) -> None:
    """Writes these files' bytes in order."""
    for batch in _grouped(entries, lambda entry: entry.size):
        if len(batch) > 1:
            stream.writelines(read_small_files(client, batch))
        else:
            stream.writelines(FileReader(client, batch[0]).stream(0, batch[0].size))


def _save_large(reader: FileReader, file: BinaryIO, progress: Progress) -> None:
    size = reader.entry.size
    if not file.seekable():
        file.writelines(reader.stream(0, size))
        return
    lock = threading.Lock()

    def save(offset: int) -> None:
        for pieces in reader.frames(offset, offset + _SEGMENT):
            length = sum(map(len, pieces))
            with lock:  # after a failure the file is closed under us, and its descriptor may be another's
                written = os.pwritev(file.fileno(), pieces, offset)
                while written < length:
                    written += os.pwrite(file.fileno(), b"".join(pieces)[written:], offset + written)
            offset += length
            progress(length)

    try:
        in_parallel(save, range(0, size, _SEGMENT))
    finally:
        with lock:
            file.close()


def _grouped(items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    return grouped(items, size_of, BATCH_CHUNKS, BATCH_BYTES)
