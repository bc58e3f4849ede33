"""The examples and the manifests, on the cluster at once, against local runs."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from kubereduce import run, submit
from tests.compat.examples import COMMANDS, ROOT, copy_with_data

AT_ONCE = 4
FOLDER = "/examples"


def apply_manifest(site, name):
    """With its paths moved into a folder of this test's own."""
    spec = yaml.safe_load((ROOT / f"manifests/{name}.yaml").read_text())["spec"]
    spec["input"]["paths"] = [FOLDER + path for path in spec["input"]["paths"]]
    spec["output"]["path"] = FOLDER + spec["output"]["path"]
    site.create("MapReduceJob", name, spec | {"workers": 1})
    site.wait_job(name)
    return site.kubereduce("fs", "cat", f"{spec['output']['path']}/part-*").stdout.splitlines()


def test_examples_give_the_same_on_a_cluster(site, tmp_path):
    folder = copy_with_data(tmp_path / "examples")
    site.kubereduce("fs", "put", folder / "data", FOLDER)
    site.kubectl("create", "configmap", "revenue", "--from-file", folder / "revenue_batch.py")
    mrjob_folder = pytest.importorskip("mrjob.examples").__path__[0]
    commands = COMMANDS | {"script with FILES": [f"{mrjob_folder}/mr_most_used_word.py", "data/books"]}

    def locally(*arguments):
        command = [sys.executable, "-m", "kubereduce", "run", "--debug", *arguments]
        return subprocess.check_output(command, cwd=folder, text=True).splitlines()

    def both_ways(name):
        remote = site.kubereduce("submit", "--workers", "1", *commands[name], cwd=folder).stdout.splitlines()
        local = locally(*commands[name])
        assert local
        assert remote == local if name in ("total_sort", "grep") else sorted(remote) == sorted(local), name

    def manifest(name, *arguments):
        assert sorted(apply_manifest(site, name)) == sorted(locally(*arguments)) != [], name

    with ThreadPoolExecutor(AT_ONCE) as pool:
        checks = [pool.submit(both_ways, name) for name in commands] + [
            pool.submit(manifest, "grep", "grep.py", "data/books", "--param", "pattern=^[Tt]"),
            pool.submit(
                manifest, "streaming", "--mapper", "tr ' ' '\n'", "--reducer", "uniq -c", "data/books"
            ),
            pool.submit(manifest, "revenue", *COMMANDS["revenue_batch"], "--output-format", "csv"),
        ]
        # One round of PageRank's loop: a result goes back in as pairs.
        pagerank = folder / "pagerank.py"
        first = run(pagerank, folder / "data/links.txt")
        here = run(pagerank, first, format="pairs")
        there = submit(pagerank, first, format="pairs", namespace=site.namespace, workers=1)
        assert {page: rank for page, (rank, _) in there} == pytest.approx({p: r for p, (r, _) in here})
        assert there.counters == here.counters
        for check in checks:
            check.result()
