"""The few calls that a master makes to the etcd member in its own pod."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import grpc
from google.protobuf.message import Message

from kubereduce.store import etcd_pb2 as pb
from kubereduce.store.interface import StoreError, prefix_end

Reply = TypeVar("Reply", bound=Message)

_QUICK_SECONDS = 2.0
_SLOW_SECONDS = 60.0
_PAGE_BYTES = 16 << 20
_MAX_PAGE_KEYS = 4096


class EtcdError(StoreError):
    """A call failed. If it was a write, it may still take effect."""


class Etcd:
    def __init__(self, target: str) -> None:
        options = [
            ("grpc.max_receive_message_length", -1),
            ("grpc.initial_reconnect_backoff_ms", 100),
            ("grpc.max_reconnect_backoff_ms", 200),
        ]
        self._channel = grpc.insecure_channel(target, options)

    def get(self, key: bytes, timeout: float = _QUICK_SECONDS) -> pb.KeyValue | None:
        """Succeeds only on a voting member that is in touch with a quorum."""
        return next(iter(self._call("KV/Range", pb.Range(key=key), pb.RangeReply, timeout).kvs), None)

    def scan(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
        request = pb.Range(key=prefix or b"\0", range_end=prefix_end(prefix), limit=16)
        while True:
            page = self._call("KV/Range", request, pb.RangeReply, _SLOW_SECONDS)
            pairs = [(entry.key, entry.value) for entry in page.kvs]
            yield from pairs
            if not page.more:
                return
            # etcd limits a page by keys alone, so the last page's size sets the next one's length.
            fitting = len(pairs) * _PAGE_BYTES // sum(len(key) + len(value) for key, value in pairs)
            request.key = pairs[-1][0] + b"\0"
            request.limit = max(1, min(fitting, 4 * len(pairs), _MAX_PAGE_KEYS))

    def transact(
        self,
        conditions: Sequence[pb.Compare],
        writes: Sequence[pb.Operation],
        timeout: float = _QUICK_SECONDS,
    ) -> int | None:
        """The revision of the writes, or None if a condition did not hold."""
        request = pb.Transaction(compare=conditions, success=writes)
        reply = self._call("KV/Txn", request, pb.TransactionReply, timeout)
        return reply.header.revision if reply.succeeded else None

    def grant(self, seconds: int) -> int:
        return self._call("Lease/LeaseGrant", pb.Grant(ttl=seconds), pb.LeaseReply).id

    def renew(self, lease: int, timeout: float) -> bool:
        """False if the lease has run out."""
        call = self._channel.stream_stream(
            "/etcdserverpb.Lease/LeaseKeepAlive", pb.Id.SerializeToString, pb.LeaseReply.FromString
        )
        try:
            return next(call(iter([pb.Id(id=lease)]), timeout)).ttl > 0
        except grpc.RpcError as error:
            raise EtcdError(f"etcd: {error.details()}") from None

    def revoke(self, lease: int) -> None:
        self._call("Lease/LeaseRevoke", pb.Id(id=lease), pb.Nothing)

    def members(self) -> list[pb.Member]:
        return list(self._call("Cluster/MemberList", pb.Nothing(), pb.Members).members)

    def add_learner(self, peer_url: str) -> None:
        self._call("Cluster/MemberAdd", pb.AddMember(peer_urls=[peer_url], is_learner=True), pb.Nothing)

    def promote(self, member: int) -> None:
        """Fails until the learner has caught up."""
        self._call("Cluster/MemberPromote", pb.Id(id=member), pb.Nothing)

    def remove(self, member: int) -> None:
        self._call("Cluster/MemberRemove", pb.Id(id=member), pb.Nothing)

    def status(self) -> pb.Status:
        return self._call("Maintenance/Status", pb.Nothing(), pb.Status)

    def compact(self, revision: int) -> None:
        self._call("KV/Compact", pb.Compaction(revision=revision, physical=True), pb.Nothing, _SLOW_SECONDS)

    def defragment(self) -> None:
        self._call("Maintenance/Defragment", pb.Nothing(), pb.Nothing, _SLOW_SECONDS)

    def clear_space_alarm(self, member: int) -> None:
        request = pb.Alarm(action=pb.Alarm.DEACTIVATE, member_id=member, kind=pb.Alarm.NOSPACE)
        self._call("Maintenance/Alarm", request, pb.Nothing)

    def close(self) -> None:
        self._channel.close()

    def _call(
        self, name: str, request: Message, reply: type[Reply], timeout: float = _QUICK_SECONDS
    ) -> Reply:
        call: grpc.UnaryUnaryMultiCallable[bytes, bytes] = self._channel.unary_unary(f"/etcdserverpb.{name}")
        try:
            return reply.FromString(call(request.SerializeToString(), timeout))
        except grpc.RpcError as error:
            raise EtcdError(f"etcd: {error.details()}") from None


def write(key: bytes, value: bytes | None, lease: int = 0) -> pb.Operation:
    if value is None:
        return pb.Operation(delete=pb.Delete(key=key))
    return pb.Operation(put=pb.Put(key=key, value=value, lease=lease))


def delete_prefix(prefix: bytes) -> pb.Operation:
    return pb.Operation(delete=pb.Delete(key=prefix, range_end=prefix_end(prefix)))


def created_at(key: bytes, revision: int) -> pb.Compare:
    return pb.Compare(key=key, target=pb.Compare.CREATE, create_revision=revision)


def has_version(key: bytes, version: int) -> pb.Compare:
    return pb.Compare(key=key, target=pb.Compare.VERSION, version=version)
