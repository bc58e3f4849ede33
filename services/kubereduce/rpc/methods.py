"""Descriptors that a caller and a server share, so that both agree on a call's types and who may make it."""

from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Generic, Protocol, TypeVar

from msgspec import Struct

Request = TypeVar("Request")
Reply = TypeVar("Reply")


class Role(StrEnum):
    """The common name of a certificate. Workers and people are clients."""

    OPERATOR = "operator"
    MASTER = "master"
    CHUNKSERVER = "chunkserver"
    CLIENT = "client"

    @property
    def host(self) -> str:
        """The name that a server of this role must prove, at whatever address it is reached."""
        return f"{self}.kubereduce.internal"


ANYONE = frozenset(Role)


class Empty(Struct, frozen=True):
    """A request or a reply with nothing to say."""


class Caller(Protocol):
    @property
    def role(self) -> Role: ...

    def active(self) -> bool:
        """Whether the caller still waits for the answer."""


@dataclass(frozen=True)
class Method(Generic[Request, Reply]):
    """One request, one reply."""

    name: str
    request: type[Request]
    reply: type[Reply]
    roles: Set[Role]

    def route(self, handler: Callable[[Request, Caller], Reply]) -> "Route":
        return Route(self, handler)


@dataclass(frozen=True)
class Download(Generic[Request]):
    """One request, answered by a stream of bytes."""

    name: str
    request: type[Request]
    roles: Set[Role]

    def route(self, handler: Callable[[Request, Caller], Iterator[bytes]]) -> "Route":
        return Route(self, handler)


@dataclass(frozen=True)
class Upload(Generic[Request, Reply]):
    """One request and a stream of bytes, answered by one reply."""

    name: str
    request: type[Request]
    reply: type[Reply]
    roles: Set[Role]

    def route(self, handler: Callable[[Request, Iterator[bytes], Caller], Reply]) -> "Route":
        return Route(self, handler)


@dataclass(frozen=True)
class Route:
    """A method with its handler. `route()` checks that their types fit."""

    method: Method[Any, Any] | Download[Any] | Upload[Any, Any]
    handler: Callable[..., Any]
