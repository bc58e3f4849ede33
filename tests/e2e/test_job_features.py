"""Each format and job feature gives the same output from a manifest as in a local run."""

import secrets
import shutil

import pyarrow.parquet as pq

from kubereduce import run
from kubereduce.formats.results import read_pairs
from tests.e2e.feature_jobs import FEATURES, write_inputs


def camel(name):
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)


def manifest_of(feature, root):
    fields = {camel(name): value for name, value in feature.options.items()}
    paths = [f"{root}/in/{path}" for path in feature.paths]
    commands = {role: fields.pop(role) for role in ("mapper", "reducer") if role in fields}
    return {
        "input": {"paths": paths, "format": fields.pop("format", "text")},
        "output": {"path": f"{root}/out/{feature.name}", "format": fields.pop("outputFormat", "text")},
        "code": {"python": feature.code} if feature.code else {"streaming": commands},
        **fields,
        "files": [f"{root}/in/{path}" for path in fields.get("files", [])],
    }


def run_locally(feature, folder):
    job = feature.code and folder / f"{feature.name}_job.py"
    if job:
        job.write_text(feature.code, encoding="utf-8")
    inputs = folder / "in"
    options = feature.options | {"files": [inputs / path for path in feature.options.get("files", [])]}
    return run(job, [inputs / path for path in feature.paths], folder / "local" / feature.name, **options)


def content(folder, feature):
    """What must be the same: the order of pairs only in the job that asks for total order."""
    assert (folder / "_SUCCESS").exists()
    output_format = feature.options.get("output_format", "text")
    if output_format == "parquet":
        return pq.read_table(folder).sort_by("key").to_pylist()
    pairs = list(read_pairs(str(folder), output_format))
    return pairs if feature.name == "text-steps" else sorted(pairs, key=repr)


def test_every_format_and_feature_gives_the_same_output_as_locally(site, tmp_path):
    root = f"/features-{secrets.token_hex(3)}"
    write_inputs(tmp_path / "in")
    (tmp_path / "in/pairs").symlink_to(tmp_path / "local/whole-files")
    local = {feature.name: run_locally(feature, tmp_path) for feature in FEATURES}
    (tmp_path / "upload/out/pairs").mkdir(parents=True)
    (tmp_path / "upload/out/pairs/part-00007").write_text("to be replaced\n")
    (tmp_path / "in/pairs").unlink()
    shutil.copytree(tmp_path / "local/whole-files", tmp_path / "in/pairs")
    (tmp_path / "in").rename(tmp_path / "upload/in")
    site.kubereduce("fs", "put", tmp_path / "upload", root)

    manifests = {feature.name: manifest_of(feature, root) for feature in FEATURES}
    code_map = {"metadata": {"name": root[1:]}, "data": {"job.py": manifests["bytes"]["code"]["python"]}}
    site.request("POST", "configmaps", code_map)
    manifests["bytes"]["code"] = {"configMap": {"name": root[1:], "key": "job.py"}}
    for name, manifest in manifests.items():
        site.create("MapReduceJob", name, manifest)
    statuses = {name: site.wait_job(name)["status"] for name in manifests}
    site.kubereduce("fs", "get", f"{root}/out", tmp_path / "cluster")

    for feature in FEATURES:
        expected = content(tmp_path / "local" / feature.name, feature)
        assert expected, feature.name
        assert content(tmp_path / "cluster" / feature.name, feature) == expected, feature.name
        assert statuses[feature.name].get("counters", {}) == local[feature.name].counters, feature.name
    (bad,) = (tmp_path / "cluster/join/_bad").iterdir()
    assert "cities.jsonl" in bad.read_text()
