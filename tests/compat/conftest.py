import pytest

from kubereduce import run
from tests.local.running import Desk


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.fixture
def streaming(tmp_path):
    """Runs commands over some bytes, in this process, and returns the bytes of each part."""

    def parts(data, **options):
        (tmp_path / "in.txt").write_bytes(data)
        run(None, [tmp_path / "in.txt"], tmp_path / "out", debug=True, overwrite=True, **options)
        return [part.read_bytes() for part in sorted((tmp_path / "out").glob("part-*"))]

    return parts
