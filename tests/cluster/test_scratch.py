"""When the master removes a folder under /.scratch."""

import pytest

from kubereduce.master.jobs.scratch import Claims

DAY = 24 * 3600
JOB, UPLOAD, LOCAL, OTHER = FOLDERS = [
    f"/.scratch/{name}" for name in ("job-1", "submit-1", "local-1", "mine")
]


@pytest.mark.parametrize(
    ("age", "gone"),
    [(DAY - 1, [JOB]), (DAY, [JOB, UPLOAD]), (7 * DAY - 1, [JOB, UPLOAD]), (999 * DAY, [JOB, UPLOAD, LOCAL])],
)
def test_each_kind_of_folder_is_kept_for_its_own_time(age, gone):
    claims = Claims()
    assert claims.abandoned(FOLDERS, 5000) == [JOB]
    assert claims.abandoned(FOLDERS, 5000 + age) == gone


def test_a_folder_stays_while_any_job_holds_it_and_then_ages_afresh():
    claims = Claims()
    claims.abandoned([UPLOAD], 0)
    claims.hold([JOB, UPLOAD])
    claims.hold([UPLOAD])
    assert claims.release([UPLOAD]) == []
    assert claims.abandoned([JOB, UPLOAD], 9 * DAY) == []
    assert claims.release([UPLOAD]) == [UPLOAD]
    assert claims.abandoned([UPLOAD], 10 * DAY) == []
