"""The ways a call fails, and how an error keeps its class on the way to the caller."""

from collections.abc import Iterator

from msgspec import Struct

from kubereduce.errors import KubereduceError

_MAX_TEXT = 100_000  # characters; an error travels in a header


class Unreachable(KubereduceError):
    """The other side did not answer. The call may or may not have taken effect."""


class Stalled(Unreachable):
    """The other side is up, but has stopped sending or taking data."""


class Refused(KubereduceError):
    """The caller's role may not make this call."""


class NotLeader(KubereduceError):
    """This master does not lead. `leader` is the address of the one that does, if it knows."""

    def __init__(self, message: str, leader: str | None = None) -> None:
        super().__init__(message)
        self.leader = leader


class WireError(Struct, frozen=True, array_like=True):
    classes: list[str]  # most specific first: the caller raises the first that it has imported
    message: str
    attributes: dict[str, str | int | float | bool | None]


def pack_error(error: KubereduceError) -> WireError:
    return WireError(
        [_name(kind) for kind in type(error).__mro__ if issubclass(kind, KubereduceError)],
        str(error)[:_MAX_TEXT].encode(errors="backslashreplace").decode(),
        {name: value for name, value in vars(error).items() if isinstance(value, str | int | float | None)},
    )


def unpack_error(packed: WireError) -> KubereduceError:
    known = {_name(kind): kind for kind in _family(KubereduceError)}
    kind = next((known[name] for name in packed.classes if name in known), KubereduceError)
    error = kind.__new__(kind)  # not the constructor, which may build its message from other arguments
    error.args = (packed.message,)
    vars(error).update(packed.attributes)
    return error


def _name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def _family(kind: type[KubereduceError]) -> Iterator[type[KubereduceError]]:
    yield kind
    for child in kind.__subclasses__():
        yield from _family(child)
