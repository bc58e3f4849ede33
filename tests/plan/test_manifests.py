"""What a manifest may say, and what the first instructions tell a new user to store."""

import re
from pathlib import Path

import msgspec
import pytest

from tests.plan.stage import job

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", ["../secrets/dfs-ca-tls", "..", "", "code?watch=1"])
def test_a_config_maps_name_cannot_lead_the_operator_to_another_object(name):
    with pytest.raises(msgspec.ValidationError, match=r"configMap\.name"):
        job(code={"configMap": {"name": name, "key": "tls.key"}})


def test_more_workers_than_a_status_can_hold_are_refused():
    assert job(workers=2000).spec.workers == 2000
    with pytest.raises(msgspec.ValidationError, match="workers"):
        job(workers=2001)


@pytest.mark.parametrize(
    ("page", "pattern"),
    [
        ("scripts/example.sh", r"text=\$\{3:-\$root/(\S+)\}"),
        ("docs/kubernetes.md", r"fs put (\S+) /books"),
        ("charts/kubereduce/templates/NOTES.txt", r"fs put .* (\S+) /books"),
    ],
)
def test_the_first_word_count_is_given_text_only(page, pattern):
    source = ROOT / re.search(pattern, (ROOT / page).read_text())[1]
    files = [path for path in (source, *source.rglob("*")) if path.is_file()]
    assert files
    assert all(path.read_text(encoding="utf-8") for path in files)
