from contextlib import closing

import pytest

from tests.cluster.harness import Gates, Operator


@pytest.fixture
def operator(dev, tmp_path):
    with closing(Operator(dev, tmp_path)) as operator:
        yield operator


@pytest.fixture
def gates(tmp_path):
    (tmp_path / "gates").mkdir()
    return Gates(tmp_path / "gates")
