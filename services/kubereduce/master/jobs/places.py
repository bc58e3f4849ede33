"""Which nodes a map task should run on, from where the chunks of its split are."""

from kubereduce.dfs.messages import Span
from kubereduce.master.files import FilesService
from kubereduce.resources import DFS_SCHEME
from kubereduce.scheduler.events import Place
from kubereduce.tasks import Split

_NEAR_SHARE = 0.9  # of the bytes that a split's best node holds


def places_of(splits: list[Split], files: FilesService) -> list[list[Place]]:
    held = files.locate_splits([_spans(split) for split in splits])
    nodes = {node for by_node in held for node in by_node}
    places = {node: Place(node, files.rack_of(node)) for node in nodes}
    return [[places[node] for node in _best(by_node)] for by_node in held]


def _spans(split: Split) -> list[Span]:
    return [
        Span(url.removeprefix(DFS_SCHEME), piece.start, piece.end)
        for piece in split.pieces
        if (url := piece.source or piece.path).startswith(DFS_SCHEME)
    ]


def _best(by_node: dict[str, int]) -> list[str]:
    most = max(by_node.values(), default=0)
    return [node for node, size in by_node.items() if size >= _NEAR_SHARE * most]
