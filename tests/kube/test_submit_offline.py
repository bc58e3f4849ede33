"""What `submit` decides and refuses before it needs a cluster."""

import json
import random
import socket

import msgspec
import pytest
import yaml
from click.testing import CliRunner

from kubereduce.cli import main
from kubereduce.errors import KubereduceError
from kubereduce.formats.finding import find_files
from kubereduce.kube.cluster import choose_cluster
from kubereduce.kube.shipment import roots_of
from kubereduce.kube.submission import default_name, prepare
from kubereduce.resources import MapReduceJobSpec
from kubereduce.uploads import original_path

JOB = "def mapper(_, line):\n    yield line, 'é'\n"


@pytest.fixture(autouse=True)
def laptop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    write(tmp_path, {"job.py": JOB, "books/a.txt": "a\n"})


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def submit(arguments):
    return CliRunner().invoke(main, ["submit", *arguments.split()])


def test_a_dry_run_prints_a_manifest_that_stands_alone(tmp_path):
    (tmp_path / "needs.txt").write_bytes(b"\xef\xbb\xbfsix\r\n")
    done = submit(
        "job.py dfs:///books s3://logs/* -o dfs:///out --dry-run --name count -n team --cluster big "
        "--requirements needs.txt --env-from keys --image mine:1 --param rate=1e3 --param ok=y --workers 2"
    )
    manifest = yaml.safe_load(done.stdout)
    assert (manifest["metadata"]["name"], manifest["metadata"]["namespace"]) == ("count", "team")
    assert manifest["spec"] == {
        "cluster": "big",
        "input": {"paths": ["/books", "s3://logs/*"]},
        "output": {"path": "/out"},
        "code": {"python": JOB},
        "params": {"rate": "1e3", "ok": "y"},
        "workers": 2,
        "image": "mine:1",
        "requirements": "six\n",
        "envFrom": ["keys"],
    }
    msgspec.convert(manifest["spec"], MapReduceJobSpec)
    assert '"1e3"' in done.stdout  # or kubectl would read a number
    assert done.stderr == ""


def test_a_dry_run_says_that_local_files_are_not_uploaded():
    done = submit("job.py books --dry-run")
    assert yaml.safe_load(done.stdout)["spec"]["output"]["path"].startswith("/jobs/job-")
    assert "not uploaded" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("job.py nowhere", 1, "nowhere does not exist"),
        ("job.py books/*.csv", 1, "no files match"),
        ("other.py books", 1, "other.py does not exist"),
        ("job.py dfs:///in -o books", 1, "already exists"),
        ("job.py books -o books/out", 1, "overlaps"),
        ("job.py books --requirements none.txt", 1, "none.txt: No such file"),
        ("job.py books --name My_Job", 2, "--name: 'My_Job' must be"),
        ("job.py books -n a/b", 2, "--namespace: 'a/b' must be"),
        ("job.py books -o out --detach", 2, "Give -o dfs:///PATH"),
        ("job.py books", 1, "There is no kubeconfig"),
    ],
)
def test_a_mistake_is_named_before_anything_is_sent(arguments, status, message):
    done = submit(arguments)
    assert (done.exit_code, message in done.stderr) == (status, True), done.output


@pytest.mark.parametrize(
    "text", ["", "a: [", "just words", "- 1", "contexts: []", '{"current-context": "gone"}']
)
def test_a_broken_kubeconfig_is_named(tmp_path, text):
    (tmp_path / "kubeconfig").write_text(text)
    done = submit("job.py books")
    assert (done.exit_code, "Cannot use the kubeconfig" in done.stderr) == (1, True), done.exception


def test_an_api_server_that_is_down_is_named(tmp_path):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        server = f"https://127.0.0.1:{unheard.getsockname()[1]}"
        kubeconfig = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "k"}}],
            "clusters": [{"name": "k", "cluster": {"server": server}}],
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
        assert f"Cannot reach the Kubernetes API at {server}" in submit("job.py books").stderr


def test_the_only_cluster_is_the_default():
    assert choose_cluster(None, ["one"], "ns") == "one"
    for wanted, present, message in [
        (None, [], "no DFSCluster"),
        (None, ["a", "b"], "a, b. Name one with --cluster"),
        ("c", ["a"], "no DFSCluster c, only a"),
    ]:
        with pytest.raises(KubereduceError, match=message):
            choose_cluster(wanted, present, "ns")


def test_inputs_keep_their_names_and_shipped_folders_go_whole(tmp_path):
    write(tmp_path, {"books/_skip": "", "lib/__init__.py": "", "lib/__pycache__/x.pyc": "", "lib/.env": ""})
    (tmp_path / "lib/loop").symlink_to(tmp_path / "lib")
    submission = prepare("job.py", ["books", "books/../books/a.txt"], "out", {"files": ["lib"]})
    folder, files = submission.shipment.folder, submission.shipment.files
    book = str(tmp_path / "books/a.txt")
    assert {target.removeprefix(folder) for target in files} == {
        f"/input{book}",
        "/code/job.py",
        "/files/lib/__init__.py",
        "/files/lib/.env",
    }
    assert [original_path(f"dfs://{path}") for path in submission.spec.input.paths] == [book]


@pytest.mark.parametrize("seed", range(30))
def test_a_manifests_inputs_give_exactly_the_uploaded_files(tmp_path, seed):
    choose = random.Random(seed)
    names = {
        "/".join(
            [*choose.choices(["a", "_b", ".c", "[d]"], k=choose.randrange(4)), choose.choice(["f", "_g"])]
        )
        for _ in range(choose.randint(1, 8))
    }
    write(tmp_path / "up", dict.fromkeys(names, "x"))
    files = {str(tmp_path / "up" / name) for name in names}
    assert {file for root in roots_of(files) for file in find_files(root)} == files


def test_any_file_name_makes_a_valid_job_name():
    assert default_name("/x/Word_Count.v2.py", "abcdef12") == "word-count-v2-abcdef"
    assert default_name("统计.py", "abcdef12") == "job-abcdef"
    assert len(default_name("a" * 200, "abcdef12")) <= 63


def test_a_job_that_is_not_followed_needs_no_printable_output():
    done = submit("job.py dfs:///books --output-format parquet --dry-run --name count")
    assert yaml.safe_load(done.stdout)["spec"]["output"] == {"path": "/jobs/count", "format": "parquet"}
