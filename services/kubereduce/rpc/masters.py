"""Calls that every master answers, whether it leads or not."""

from msgspec import Struct

from kubereduce.rpc.methods import ANYONE, Empty, Method, Role


class MasterStatus(Struct, frozen=True):
    ready: bool  # its etcd member votes, and is in touch with a quorum
    leading: bool
    blank: bool  # its volume belongs to no cluster
    problem: str  # why it is not ready


class JoinRequest(Struct, frozen=True):
    peer_url: str


class JoinReply(Struct, frozen=True):
    peer_urls: list[str]  # of every member, the new one too


STATUS = Method("masters.Status", Empty, MasterStatus, ANYONE)
JOIN = Method("masters.Join", JoinRequest, JoinReply, {Role.MASTER})
