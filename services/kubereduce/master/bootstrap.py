"""What a master with a blank volume does. No stored flag decides it, so none can be lost or stale."""

from collections.abc import Mapping
from dataclasses import dataclass

from kubereduce.names import display_name
from kubereduce.rpc.masters import MasterStatus


@dataclass(frozen=True)
class Found:
    """Start a new store."""


@dataclass(frozen=True)
class Join:
    through: str


@dataclass(frozen=True)
class Wait:
    reason: str


def first_step(is_first: bool, others: Mapping[str, MasterStatus | None]) -> Found | Join | Wait:
    """`others` has None for a master that did not answer, and whose volume may hold the only namespace."""
    for address, status in others.items():
        if status and status.ready:
            return Join(address)
    if holders := [
        display_name(address) for address, status in others.items() if status and not status.blank
    ]:
        return Wait(f"its volume is blank, and no quorum can add it (the store is on {', '.join(holders)})")
    if silent := [display_name(address) for address, status in others.items() if status is None]:
        return Wait(f"its volume is blank, and it has not heard from {', '.join(silent)}")
    return Found() if is_first else Wait("all volumes are blank, and the first master is to start the store")
