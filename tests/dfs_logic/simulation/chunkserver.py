"""A chunkserver with a dict for a disk, round the real Ledger."""

from collections import deque

from kubereduce.dfs.errors import WrongCluster
from kubereduce.dfs.ledger import Ledger
from kubereduce.dfs.messages import Server
from tests.dfs_logic.simulation.network import Call, Lost

CORRUPT = None
FETCHES_AT_ONCE = 2


class Chunkserver:
    def __init__(self, cluster, name, node, capacity):
        self.cluster = cluster
        self.name, self.node, self.capacity = name, node, capacity
        self.full = self.failing = False
        self.ledger = None
        self.deleted = self.fetched = 0
        self._processes = []
        self.wipe()

    @property
    def running(self):
        return self.ledger is not None

    @property
    def reachable(self):
        return self.running and self.node not in self.cluster.network.cut_off

    def wipe(self):
        self.stop()
        self.id = f"{self.name}-{self.cluster.random.randbytes(3).hex()}"
        self.disk = {}
        self._marks = "", 0
        self.cluster.by_id[self.id] = self

    def start(self):
        if not self.running:  # which copies were corrupt is forgotten
            self.ledger = Ledger(Server(self.id, self.name, self.name, self.node), *self._marks, self.disk)
            self._leader, self._orders, self._fetchers = None, deque(), 0
            self._processes = [self.cluster.network.spawn(self._beat())]

    def stop(self, cleanly=False):
        if self.running and cleanly and self._leader:
            self._leader.heartbeat(self._heartbeat(stopping=True), lambda _: None)
        for process in self._processes:
            process.close()
        self.ledger = None

    def store(self, chunk, content):
        if not self.reachable or self.full or self.failing:
            return False
        self.disk[chunk] = content
        self.ledger.stored(chunk)
        return True

    def verify(self, chunk):
        if chunk not in self.disk:
            self.ledger.deleted(chunk)
        elif self.disk[chunk] is CORRUPT:
            self.ledger.spoiled(chunk)

    def scrub(self):
        for chunk in sorted(self.ledger.good):
            self.verify(chunk)

    def _heartbeat(self, stopping=False):
        used = sum(map(len, map(self.cluster.contents.get, self.disk)))
        free = 0 if self.full else self.capacity - used
        return self.ledger.heartbeat(self.capacity, free, used, failing=self.failing, stopping=stopping)

    def _beat(self):
        yield self.cluster.random.random()
        while True:
            # It stays with a deposed leader for as long as that one answers.
            leader = self._leader = self._leader or self.cluster.leader
            beat = self._heartbeat()
            try:
                reply = yield Call(self.node, lambda reply, to=leader, beat=beat: to.heartbeat(beat, reply))
                orders = self.ledger.accept(reply)
            except (Lost, WrongCluster):
                orders = None
            if orders is None:
                self._leader = None
                yield 0.2
                continue
            self._marks = self.ledger.cluster, self.ledger.term
            self._obey(orders)
            if self._orders or self._fetchers:  # it calls again as soon as its fetches have ended
                for _ in range(4):
                    yield orders.interval / 4 if self._fetchers else 0
            else:
                yield orders.interval

    def _obey(self, orders):
        for chunk in orders.delete:
            if chunk in self.disk:
                self.cluster.check_deletion(self, chunk)
                del self.disk[chunk]
                self.deleted += 1
            self.ledger.deleted(chunk)
        for chunk in orders.verify:
            self.verify(chunk)
        self._orders.extend(orders.fetch)
        while self._orders and self._fetchers < FETCHES_AT_ONCE:
            self._fetchers += 1
            self._processes.append(self.cluster.network.spawn(self._fetch()))

    def _fetch(self):
        while self._orders:
            order = self._orders.popleft()
            parts = [
                self.cluster.read(part.chunk, [each.id for each in part.servers]) for part in order.parts
            ]
            yield self.cluster.fetch_seconds * (0.5 + self.cluster.random.random())
            if None not in parts and self.store(order.chunk, content := sum(parts, ())):
                assert self.cluster.contents.setdefault(order.chunk, content) == content
                self.fetched += 1
            self.ledger.fetch_ended(order.chunk)
        self._fetchers -= 1
