"""What happens to jobs: pods are deleted, refused, evicted and crash; people suspend and delete them."""

import secrets

import pytest

from tests.e2e.operator_jobs import (
    COUNT,
    HELD_COUNT,
    counts_in,
    let_go,
    put_books,
    start_held,
    wait_no_pods,
    wait_workers,
)
from tests.e2e.sites import condition, wait_for

TEXT = f"/operator/text-{secrets.token_hex(3)}"


@pytest.fixture(scope="module")
def expected(shared_site, tmp_path_factory):
    shared_site.wait_healthy()
    return put_books(shared_site, tmp_path_factory.mktemp("text"), TEXT, words_each=2000)


def worker(**fields):
    return {"spec": {"containers": [{"name": "worker", **fields}]}}


def failure(site, name):
    return condition(site.wait_job(name, "Failed"), "Failed")


def wait_no_scratch(site, *jobs):
    def gone():
        listing = site.kubereduce("fs", "ls", "/.scratch", check=False).stdout
        return not any(job["metadata"]["uid"] in listing for job in jobs)

    wait_for("scratch files to go", gone)


def test_a_job_outlives_its_pods_the_operator_a_suspension_and_a_sidecar(site, expected):
    name = "outlives." + "x" * 54
    sidecar = {"name": "sidecar", "image": site.image, "command": ["sleep", "infinity"]}
    template = {"spec": {"containers": [sidecar], "terminationGracePeriodSeconds": 1}}
    [first] = start_held(site, name, TEXT, workers=1, maxAttempts=1, podTemplate=template)
    wait_for("its rack", lambda: "kubereduce.dev/rack" in site.get(f"pods/{first}")["metadata"]["labels"])

    site.request(
        "POST",
        f"pods/{first}/eviction",
        {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": first}},
    )
    site.delete_pod(site.pods("operator")[0]["metadata"]["name"], grace_seconds=0)
    site.patch(f"mapreducejobs/{name}", spec={"workers": 2})
    wait_workers(site, name, 2, other_than=[first])

    site.patch(f"mapreducejobs/{name}", spec={"suspend": True, "workers": 1})
    site.wait_job(name, "Suspended")
    wait_no_pods(site, name)
    let_go(site, name)
    site.patch(f"mapreducejobs/{name}", spec={"suspend": False})
    job = site.wait_job(name)
    assert (job["status"]["maps"]["failed"], counts_in(site, name)) == (0, expected)
    wait_no_pods(site, name)
    wait_no_scratch(site, job)


def test_each_mistake_gives_one_clear_message_and_leaves_nothing(site, expected):
    raises = "def mapper(offset, line):\n    print('about to divide')\n    yield 1 / 0, 1\n"
    volume = {"spec": {"volumes": [{"name": "ca", "secret": {"secretName": "dfs-ca-tls"}}]}}
    jobs = [
        site.apply_job("no-input", COUNT, ["/nowhere"]),
        site.apply_job(
            "output-exists", COUNT, [f"{TEXT}/a.txt"], output={"path": "/operator/taken"}, suspend=True
        ),
        site.apply_job("raises", raises, [TEXT], maxAttempts=1),
        site.apply_job("misspelt", COUNT, [TEXT], podTemplate=worker(enviroment=[])),
        site.apply_job("reaches", COUNT, [TEXT], podTemplate=volume),
    ]
    site.kubereduce("fs", "mkdir", "/operator/taken")
    site.patch("mapreducejobs/output-exists", spec={"suspend": False})
    assert "/nowhere" in failure(site, "no-input")["message"]
    assert "/operator/taken" in failure(site, "output-exists")["message"]
    assert "ZeroDivisionError" in failure(site, "raises")["message"]
    assert 'unknown field "spec.containers[0].enviroment"' in failure(site, "misspelt")["message"]
    assert "dfs-ca-tls is a name that is kept" in failure(site, "reaches")["message"]

    wait_for("all pods to go", lambda: not site.pods("worker"))
    wait_no_scratch(site, *jobs)
    assert "about to divide" in site.kubereduce("job", "logs", "raises").stdout
    assert site.kubereduce("fs", "stat", "/out/raises", check=False).returncode == 1


def test_what_stops_a_start_is_in_a_condition_until_it_is_mended_or_the_deadline_passes(site, expected):
    site.apply_job("no-cluster", COUNT, [TEXT], cluster="absent", startDeadlineSeconds=2)
    site.apply_job(
        "no-image", COUNT, [TEXT], image="localhost/absent", podTemplate=worker(imagePullPolicy="Never")
    )
    code = {"configMap": {"name": "code", "key": "job.py"}}
    site.apply_job("no-code", COUNT, [TEXT], code=code, ttlSecondsAfterFinished=0)
    assert "no DFSCluster absent" in failure(site, "no-cluster")["message"]

    site.wait_condition("mapreducejobs/no-image", "WorkersReady", "False", "ImagePullFailed")
    site.patch("mapreducejobs/no-image", spec={"startDeadlineSeconds": 1})
    assert "localhost/absent" in failure(site, "no-image")["message"]
    wait_no_pods(site, "no-image")

    site.wait_condition("mapreducejobs/no-code", "WorkersReady", "False", "CodeNotFound")
    site.request("POST", "configmaps", {"metadata": {"name": "code"}, "data": {"job.py": COUNT}})
    wait_for("the job to end and be deleted", lambda: site.job("no-code") is None)
    assert counts_in(site, "no-code") == expected


@pytest.mark.long
def test_a_job_runs_with_the_workers_that_a_quota_allows(site, expected):
    hard = {"pods": str(len(site.get("pods")["items"]) + 1)}
    site.request("POST", "resourcequotas", {"metadata": {"name": "few"}, "spec": {"hard": hard}})
    try:
        wait_for("the quota", lambda: site.get("resourcequotas/few")["status"].get("used"))
        site.apply_job("quota", HELD_COUNT, [TEXT], params={"gate": "/gates/quota"}, workers=3)
        wait_workers(site, "quota", 1)
        short = site.wait_condition("mapreducejobs/quota", "WorkersReady", "False", "PodsRefused")
        assert "exceeded quota" in short["message"]
        let_go(site, "quota")
        site.wait_job("quota")
    finally:
        site.request("DELETE", "resourcequotas/few")
    assert counts_in(site, "quota") == expected


@pytest.mark.long
def test_a_deadline_and_a_deletion_stop_a_job_and_leave_nothing(site, expected):
    start_held(site, "late", TEXT, workers=1)
    start_held(site, "deleted", TEXT, workers=1)
    jobs = [site.job("late"), site.job("deleted")]
    assert jobs[0]["metadata"]["uid"] in site.kubereduce("fs", "ls", "/.scratch").stdout
    site.patch("mapreducejobs/late", spec={"activeDeadlineSeconds": 1})
    site.request("DELETE", "mapreducejobs/deleted")
    assert failure(site, "late")["reason"] == "DeadlineExceeded"
    wait_for("all pods to go", lambda: not site.pods("worker"))
    wait_no_scratch(site, *jobs)


@pytest.mark.long
def test_a_worker_that_crashes_at_every_start_fails_the_job_with_the_last_reason(site, expected):
    site.apply_job(
        "crashes", COUNT, [TEXT], podTemplate=worker(command=["sh", "-c", "echo no licence; exit 3"])
    )
    failed = failure(site, "crashes")
    assert failed["reason"] == "WorkersCrashing"
    assert failed["message"].endswith("exited with status 3: no licence")


@pytest.mark.long
def test_a_pinned_worker_that_cannot_be_scheduled_runs_elsewhere(site, expected):
    site.apply_job("huge", COUNT, [TEXT], resources={"requests": {"memory": "100Ti"}})
    site.wait_condition("mapreducejobs/huge", "WorkersReady", "False", "Unschedulable")
    assert site.job("huge")["status"]["slots"][0]["placement"] == "Preferred"

    node = site.pods("chunkserver")[0]["spec"]["nodeName"]
    selector = {"spec": {"nodeSelector": {"kubernetes.io/hostname": node}}}
    pods = start_held(site, "elsewhere", TEXT, workers=2, podTemplate=selector)
    assert {site.get(f"pods/{pod}")["spec"]["nodeName"] for pod in pods} == {node}


@pytest.mark.long
@pytest.mark.timeout(1500)
def test_a_worker_that_outgrows_its_disk_again_and_again_fails_the_job(site, expected):
    fills = (
        "import time\ndef mapper(_, line):\n    open('big', 'wb').write(bytes(2**23))\n    time.sleep(900)"
    )
    small = {"spec": {"volumes": [{"name": "work", "emptyDir": {"sizeLimit": "2Mi"}}]}}
    site.apply_job("fills", fills, [TEXT], podTemplate=small)
    wait_for("the job to fail", lambda: condition(site.job("fills"), "Failed"), seconds=900, pause=2)
    assert failure(site, "fills")["reason"] == "OutOfDisk"


@pytest.mark.long
@pytest.mark.timeout(1500)
def test_fifty_jobs_at_once_all_complete_and_leave_nothing(site, expected):
    jobs = [site.apply_job(f"many-{index}", COUNT, [TEXT]) for index in range(50)]

    def phases():
        return {job.get("status", {}).get("phase") for job in site.get("mapreducejobs")["items"]}

    wait_for("all to end", lambda: phases() <= {"Complete", "Failed"}, seconds=1200, pause=5)
    assert phases() == {"Complete"}
    assert counts_in(site, "many-49") == expected
    wait_for("all pods to go", lambda: not site.pods("worker"))
    wait_no_scratch(site, *jobs)
