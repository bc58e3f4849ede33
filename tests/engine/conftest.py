import textwrap

import pytest

from kubereduce import run

IMPORTS = "from kubereduce import Count, Max, Mean, Min, Step, Sum, batch, stream, task\n"


@pytest.fixture
def job(tmp_path):
    """Runs a job's source over some text, in this process."""

    def run_source(source, text="x\n", output=None, **options):
        (tmp_path / "job.py").write_text(IMPORTS + textwrap.dedent(source))
        (tmp_path / "in.txt").write_text(text)
        return run(tmp_path / "job.py", [tmp_path / "in.txt"], output, **{"debug": True, **options})

    return run_source
