"""How many workers a job gets, and which nodes they are pinned to so that they cover its input."""

from collections import Counter
from collections.abc import Collection, Sequence

from kubereduce.dfs.messages import Holding
from kubereduce.resources import in_dfs


def default_workers(paths: Sequence[str], holdings: Sequence[Holding], piece_bytes: int, most: int) -> int:
    """One for each piece of input, up to `most`, which is also what input of unknown size gets."""
    pieces = -(-sum(holding.size for holding in holdings) // piece_bytes)
    return max(1, min(most, pieces) if all(map(in_dfs, paths)) else most)


def choose_nodes(
    holdings: Sequence[Holding], usable: Collection[str], taken: Sequence[str], count: int, seed: int
) -> list[str | None]:
    """Nodes for `count` more workers, beside those that are `taken`.

    Each goes where it helps most with bytes that have the fewest workers beside them so far.
    `seed` breaks ties, so that many small jobs do not all choose the same node.
    """
    holders = sorted({node for holding in holdings for node in holding.nodes if node in usable})
    if not holders:
        return [None] * count
    holders = holders[seed % len(holders) :] + holders[: seed % len(holders)]
    workers = Counter(taken)
    beside = [sum(workers[node] for node in holding.nodes) for holding in holdings]
    chosen: list[str | None] = []
    for _ in range(count):
        uncovered: Counter[str] = Counter()
        share: Counter[str] = Counter()
        for holding, near in zip(holdings, beside, strict=True):
            for node in holding.nodes:
                uncovered[node] += 0 if near else holding.size
                share[node] += holding.size // (near + 1)
        best = max(holders, key=lambda node: (uncovered[node], -workers[node], share[node]))
        beside = [near + (best in holding.nodes) for holding, near in zip(holdings, beside, strict=True)]
        workers[best] += 1
        chosen.append(best)
    return chosen
