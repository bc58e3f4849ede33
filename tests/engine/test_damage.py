"""Map output that a disk has damaged is never read as other pairs, and is made again."""

import pytest

from kubereduce import columns
from kubereduce.engine import mapoutput
from kubereduce.engine.groups import Groups
from kubereduce.engine.runs import RunWriter, read_run
from kubereduce.engine.workplace import OutputsLost
from kubereduce.frames import DamagedFrame
from kubereduce.supervisor import site
from kubereduce.tasks import MapOutput

DAMAGES = {
    "a bit flipped": lambda data, at: data[:at] + bytes([data[at] ^ 0x40]) + data[at + 1 :],
    "cut short": lambda data, at: data[:at],
    "zeros to the end": lambda data, at: data[:at].ljust(len(data), b"\0"),
    "zeros from the start": lambda data, at: data[at:].rjust(len(data), b"\0"),
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.fuzz
def test_damage_at_any_byte_is_noticed(tmp_path, damage):
    path, column = mapoutput.output_path(tmp_path, "m"), columns.from_python(["a", "b"])
    with path.open("wb") as file:
        run = RunWriter(file, 1000).write([Groups(column, column)])
        mapoutput.write_index(file, [(0, run.offset, run.length)])
    whole = path.read_bytes()

    def read():
        runs = mapoutput.local_runs(tmp_path, MapOutput("m", "here"), 0)
        return [batch.keys for run in runs for batch in read_run(run)]

    assert read() == [column]
    for damaged in {DAMAGES[damage](whole, at) for at in range(len(whole))} - {whole}:
        path.write_bytes(damaged)
        with pytest.raises((OutputsLost, DamagedFrame)):
            read()


@pytest.mark.parametrize("memory", ["512Mi", "200Ki"], ids=["sorted at once", "merged while reducing"])
def test_a_map_whose_output_is_damaged_runs_again(job, monkeypatch, memory):
    damaged = []

    def damaging_once(folder, output, partition):
        runs = mapoutput.local_runs(folder, output, partition)
        if not damaged:
            path, offset, length = runs[0]
            path.write_bytes(DAMAGES["a bit flipped"](path.read_bytes(), offset + length - 1))
            damaged.append(path)
        return runs

    monkeypatch.setattr(site, "local_runs", damaging_once)
    source = """
        def mapper(offset, line):
            yield from ((i * 7 % 200, i) for i in range(200))
        def reducer(key, values):
            yield key, len(list(values))
    """
    assert list(job(source, memory=memory)) == [(key, 1) for key in range(200)]
    assert damaged
