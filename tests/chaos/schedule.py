"""Which faults come in which order. Pure: a seed gives one schedule."""

import random
from itertools import count
from typing import NamedTuple


class Fault(NamedTuple):
    action: str
    target: str

    def __str__(self):
        return f"{self.action} {self.target}"


class Round(NamedTuple):
    """Its faults are mended together, and the cluster heals before the next round."""

    faults: tuple[Fault, ...]
    hold: int  # seconds until then
    seed: str  # chooses among the pods, nodes and chunks that there are by then


MAIN = [
    Fault(action, target)
    for action, targets in {
        "delete": ["leader", "follower", "chunkserver"],
        "crash": ["leader", "all masters", "two chunkservers"],
        "freeze": ["leader", "chunkserver"],
        "wipe": ["follower", "chunkserver"],
        "power off": ["node", "leader's node", "rack"],
        "cut off": ["node", "leader's node", "rack"],
        "corrupt": ["chunkserver"],
        "resize": ["cluster", "cluster"],
    }.items()
    for target in targets
]
SIDE = [
    *(Fault(action, "worker") for action in ("delete", "crash", "freeze")),
    *(Fault(action, "operator") for action in ("delete", "crash")),
    Fault("corrupt", "chunkserver"),
]
HEADS = ("leader", "leader's node", "all masters", "operator")
_HOLDS = (5, 10, 20, 60)  # on both sides of the 40 s after which a chunkserver's copies are remade


def rounds(seed, spare_heads=False):
    """Endless. Every fault comes once before any comes again."""
    chance = random.Random(f"{seed} {spare_heads}")

    def dealt(faults):
        deck = [fault for fault in faults if not (spare_heads and fault.target in HEADS)]
        while True:
            yield from chance.sample(deck, len(deck))

    for number, main, side in zip(count(), dealt(MAIN), dealt(SIDE)):
        # A chunk may have only two copies, so a round destroys at most one. The side fault comes first,
        # while every node still answers.
        destroys_two = side.action == "corrupt" and main.action in ("corrupt", "wipe")
        faults = (main,) if destroys_two else (side, main)
        yield Round(faults, chance.choice(_HOLDS), f"{seed} {spare_heads} {number}")
