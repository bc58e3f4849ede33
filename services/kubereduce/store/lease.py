"""The right to lead: a key in etcd that vanishes unless its holder keeps renewing it."""

import threading
import time
from contextlib import suppress

from kubereduce.store.etcd_client import Etcd, EtcdError, created_at, write
from kubereduce.store.interface import Deposed

LEADER_KEY = b"!leader"

# If etcd's own leader dies with ours, its election takes up to 2 s and adds 1 s to every lease.
# With this, and half a second to notice, another master leads within 8 s.
_LEASE_SECONDS = 4
_RENEW_EVERY_SECONDS = 0.4
_RENEW_TIMEOUT_SECONDS = 1.0
# etcd extends leases after an outage of its own, so a holder that cannot renew pauses before it gives up.
_GIVE_UP_SECONDS = 10.0


class Lease:
    def __init__(self, etcd: Etcd, lease_id: int, revision: int, granted_at: float) -> None:
        self.fence = created_at(LEADER_KEY, revision)  # a write on this condition fails once we are deposed
        self._etcd = etcd
        self._id = lease_id
        self._revision = revision
        self._sure_until = granted_at + _LEASE_SECONDS

    def held(self) -> bool:
        """True only while no other master can have been elected."""
        return time.monotonic() < self._sure_until

    def deposed(self, timeout: float) -> bool:
        leader = self._etcd.get(LEADER_KEY, timeout)
        return leader is None or leader.create_revision != self._revision

    def keep(self, stop: threading.Event) -> None:
        """Renews until `stop`, and raises if the lease is lost."""
        while not stop.wait(_RENEW_EVERY_SECONDS):
            started = time.monotonic()
            try:
                # A member that is cut off renews for a while yet; only a read proves a quorum.
                renewed = self._etcd.renew(self._id, _RENEW_TIMEOUT_SECONDS)
                if not renewed or self.deposed(_RENEW_TIMEOUT_SECONDS):
                    self._sure_until = float("-inf")
                    raise Deposed("This master's lease ran out, so another may lead.")
                self._sure_until = started + _LEASE_SECONDS
            except EtcdError as error:
                if started > self._sure_until + _GIVE_UP_SECONDS:
                    raise Deposed(f"This master cannot renew its lease: {error}") from None

    def release(self) -> None:
        """Lets another master lead at once."""
        self._sure_until = float("-inf")
        with suppress(EtcdError):
            self._etcd.revoke(self._id)


def campaign(etcd: Etcd, address: str) -> Lease | None:
    """The lease, unless another master has it."""
    started = time.monotonic()
    lease_id = etcd.grant(_LEASE_SECONDS)
    revision = etcd.transact([created_at(LEADER_KEY, 0)], [write(LEADER_KEY, address.encode(), lease_id)])
    return None if revision is None else Lease(etcd, lease_id, revision, started)
