"""A master on etcd: it becomes a member, follows whoever leads, and stands when nobody does."""

import time
from contextlib import suppress

from kubereduce.errors import KubereduceError
from kubereduce.master.bootstrap import Found, Join, Wait, first_step
from kubereduce.master.host import Host
from kubereduce.master.member import Member
from kubereduce.rpc.masters import JOIN, STATUS, JoinReply, JoinRequest, MasterStatus
from kubereduce.rpc.methods import Empty, Route
from kubereduce.store.etcd import EtcdStore, is_formatted
from kubereduce.store.etcd_client import EtcdError
from kubereduce.store.lease import LEADER_KEY, Lease, campaign

_POLL_SECONDS = 0.25
_UPKEEP_SECONDS = 0.5
_STATUS_SECONDS = 2.0
_UNREADY_AFTER_SECONDS = 5.0  # longer than an election inside etcd


class Candidate:
    def __init__(self, host: Host, member: Member) -> None:
        self._host = host
        self._member = member
        self._lease: Lease | None = None
        host.blank = member.is_blank()

    def routes(self) -> list[Route]:
        return [JOIN.route(lambda request, _: JoinReply(self._member.admit(request.peer_url)))]

    def run(self) -> None:
        host, lifetime = self._host, self._host.lifetime
        members = self._enrol() if host.blank else [self._member.peer_url]
        host.blank = False
        lifetime.spawn(lambda: self._member.run(members))
        lifetime.repeat(self._member.upkeep, _UPKEEP_SECONDS)
        lease = self._lease = self._win()
        lifetime.spawn(lambda: lease.keep(lifetime.ended))
        host.lead(EtcdStore(self._member.etcd, lease), lease.held)

    def stop(self) -> None:
        if self._lease:
            self._lease.release()
        self._member.stop()

    def _enrol(self) -> list[str]:
        """The peer URLs of the members that this one starts among."""
        host, peer_url = self._host, self._member.peer_url
        masters = host.connection.masters
        while True:
            others = {address: self._ask(address) for address in masters if address != host.address}
            match first_step(host.address == masters[0], others):
                case Found():
                    return [peer_url]
                case Join(through):
                    try:
                        return host.connection.master(through).call(JOIN, JoinRequest(peer_url)).peer_urls
                    except KubereduceError as error:
                        host.report(f"its volume is blank, and it cannot join yet ({error})")
                case Wait(reason):
                    host.report(reason)
            time.sleep(_POLL_SECONDS)

    def _ask(self, address: str) -> MasterStatus | None:
        with suppress(KubereduceError):
            return self._host.connection.master(address).call(STATUS, Empty(), _STATUS_SECONDS)
        return None

    def _win(self) -> Lease:
        host, etcd = self._host, self._member.etcd
        answered_at = time.monotonic()
        while True:
            try:
                leader = etcd.get(LEADER_KEY)
                answered_at = time.monotonic()
                host.leader = leader.value.decode() if leader else None
                host.report("")
                if not leader and self._may_stand() and (lease := campaign(etcd, host.address)):
                    host.leader = host.address
                    return lease
            except EtcdError:
                host.leader = None
                if time.monotonic() - answered_at > _UNREADY_AFTER_SECONDS:
                    host.report("its etcd member is catching up, or most of the masters are down")
            time.sleep(_POLL_SECONDS)

    def _may_stand(self) -> bool:
        """A new store takes no writes until every master has a copy of it."""
        if self._host.lifetime.ended.is_set():
            return False
        return is_formatted(self._member.etcd) or self._member.voters() >= len(self._host.connection.masters)
