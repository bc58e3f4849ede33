"""The tasks that wait for a slot, indexed so that finding one near a worker takes constant time."""

from collections import OrderedDict, defaultdict
from collections.abc import Container

from kubereduce.scheduler.events import Place
from kubereduce.scheduler.step import Work

# A plain dict would do as an ordered set, but finding its first key slows down as keys are deleted.
Line = OrderedDict[Work, None]


class Backlog:
    def __init__(self) -> None:
        self._urgent = Line()  # retries, and tasks that a whole job waits for
        self._reduces = Line()
        self._maps = Line()
        self._homeless = Line()  # map tasks whose input is beside no worker, so waiting gains nothing
        self._by_node: defaultdict[str, Line] = defaultdict(Line)
        self._by_rack: defaultdict[str, Line] = defaultdict(Line)
        self._places: list[list[Place]] | None = None

    @property
    def has_maps(self) -> bool:
        return bool(self._maps) and self._places is not None

    def has_any(self, mapped: bool) -> bool:
        return bool(self._urgent or self.has_maps or (mapped and self._reduces))

    def add(self, work: Work, *, retry: bool = False) -> None:
        """A retry goes first, so that an error that always happens ends the job promptly."""
        if work.kind == "reduce":
            self._reduces[work] = None
            self._reduces.move_to_end(work, last=not retry)
        elif work.kind == "map" and not retry:
            self._maps[work] = None
            self._index(work, None)
        else:
            self._urgent[work] = None

    def locate(self, places: list[list[Place]], worker_nodes: Container[str] | None) -> None:
        """`worker_nodes` is None while more workers may come."""
        self._places = places
        self._homeless.clear()
        self._by_node.clear()
        self._by_rack.clear()
        for work in self._maps:
            self._index(work, worker_nodes)

    def take_near(self, node: str, rack: str, mapped: bool) -> Work | None:
        """A task that no other worker is better placed for."""
        if self._urgent:
            return self._urgent.popitem(last=False)[0]
        if mapped and self._reduces:
            return self._reduces.popitem(last=False)[0]
        work = next(iter(self._by_node.get(node, ())), None)
        if work is None:
            neighbour = self.first_map(rack)
            work = neighbour if neighbour in self._homeless else next(iter(self._homeless), None)
        return work and self.take_map(work)

    def first_map(self, rack: str | None) -> Work | None:
        """The next map task with input in this rack, or anywhere."""
        return next(iter(self._maps if rack is None else self._by_rack.get(rack, ())), None)

    def competition(self, work: Work) -> int:
        """How many tasks wait for the least busy of the nodes that hold this one's input."""
        return min((len(self._by_node[place.node]) for place in self._places_of(work)), default=0)

    def take_map(self, work: Work) -> Work:
        del self._maps[work]
        self._homeless.pop(work, None)
        for place in self._places_of(work):
            self._by_node[place.node].pop(work, None)
            self._by_rack[place.rack].pop(work, None)
        return work

    def _index(self, work: Work, worker_nodes: Container[str] | None) -> None:
        if self._places is None:
            return
        places = self._places_of(work)
        for place in places:
            self._by_node[place.node][work] = None
            self._by_rack[place.rack][work] = None
        if not any(worker_nodes is None or place.node in worker_nodes for place in places):
            self._homeless[work] = None

    def _places_of(self, work: Work) -> list[Place]:
        return self._places[work.index] if self._places else []
