"""Runs many seeds: `python -m tests.dfs_logic.simulation COUNT [FIRST]`. A seed always runs the same way."""

import sys
import traceback
from collections import Counter

from tests.dfs_logic.simulation import chaos

count, first = int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0
totals = Counter()
for seed in range(first, first + count):
    try:
        cluster = chaos.run(seed)
    except Exception:
        totals["failed seeds"] += 1
        print(f"seed {seed} failed\n{traceback.format_exc()}", flush=True)
        continue
    totals["changes"] += len(cluster.model.done)
    totals["leaders"] += cluster.world.image.term
    totals["copies destroyed"] += cluster.faults.total()
    totals["copies made"] += sum(server.fetched for server in set(cluster.by_id.values()))
    totals["copies deleted"] += sum(server.deleted for server in set(cluster.by_id.values()))
print(f"{count:,} seeds:", ", ".join(f"{number:,} {name}" for name, number in totals.items()))
sys.exit(bool(totals["failed seeds"]))
