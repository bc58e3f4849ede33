"""Which waiting task a free slot gets, and when to look again."""

from collections.abc import Collection
from heapq import heappop, heappush
from itertools import count
from math import ceil

from kubereduce.scheduler.attempts import Attempts
from kubereduce.scheduler.backlog import Backlog
from kubereduce.scheduler.backups import Pace
from kubereduce.scheduler.crew import Crew, Worker
from kubereduce.scheduler.events import Place
from kubereduce.scheduler.policy import Policy
from kubereduce.scheduler.step import Work


class Dispatcher:
    def __init__(self, crew: Crew, policy: Policy, attempts: Attempts) -> None:
        self._crew = crew
        self._policy = policy
        self._attempts = attempts
        self._order = count()
        self.begin_round([], 0)

    def begin_round(self, open_work: Collection[Work], now: float) -> None:
        self.pace = Pace()
        self._backlog = Backlog()
        self._timers: list[tuple[float, int, Work | Worker]] = []
        self._timed: set[tuple[float, Worker]] = set()
        self._backup_check_at: float | None = None
        self._began = now
        self._maps = sum(work.kind == "map" for work in open_work)
        self._moved_maps = 0  # taken from workers that hold their input
        self._lopsided = False  # the input lies too unevenly under the workers to be worth waiting for
        self._places: list[list[Place]] | None = None  # until the backlog has them with the full crew
        self.offer_all()
        for work in open_work:
            self._backlog.add(work)
        for worker in self._crew.workers.values():
            worker.starved_since = None

    @property
    def wake_at(self) -> float | None:
        times = [self._timers[0][0] if self._timers else None, self._backup_check_at]
        return min((time for time in times if time is not None), default=None)

    def add(self, work: Work, *, retry: bool = False) -> None:
        self._backlog.add(work, retry=retry)
        self.offer_all()

    def add_later(self, work: Work, at: float) -> None:
        heappush(self._timers, (at, next(self._order), work))

    def locate(self, places: list[list[Place]]) -> None:
        nodes = {worker.node for worker in self._crew.workers.values()} if self._crew.full else None
        self._backlog.locate(places, nodes)
        self._places = None if self._crew.full else places
        self.offer_all()

    def note_lost_worker(self) -> None:
        self._lopsided = True

    def offer_all(self) -> None:
        self._offer_all = True

    def dispatch(self, now: float, *, mapped: bool) -> None:
        self._fire_timers(now)
        if self._crew.full and self._places is not None:
            self.locate(self._places)
        self._fill_slots(now, mapped)
        running = self._attempts.running_work
        # A backup takes only a slot that nothing else wants, on another worker.
        if self._backlog.has_any(mapped) or not (running and self._crew.idle and len(self._crew.workers) > 1):
            self._backup_check_at = None
        elif self._backup_check_at is None or now >= self._backup_check_at:
            if self._backup_check_at is not None:
                self._start_backups(now, running)
            self._backup_check_at = now + self._policy.backup_check_seconds

    def _fire_timers(self, now: float) -> None:
        while self._timers and self._timers[0][0] <= now:
            at, _, due = heappop(self._timers)
            if isinstance(due, Worker):
                self._timed.discard((at, due))
                self._crew.to_offer[due] = None
            elif due.needed and not due.running:
                self.add(due, retry=True)

    def _fill_slots(self, now: float, mapped: bool) -> None:
        """A slot of each worker in turn, so that a few tasks spread over many workers."""
        offer_all, offered = self._offer_all, list(self._crew.to_offer)
        self._offer_all, self._crew.to_offer = False, {}
        if offer_all and self._backlog.has_any(mapped):
            offered = sorted(self._crew.idle.values(), key=lambda worker: worker.slow)
        while offered:
            served = []
            for worker in offered:
                if not self._backlog.has_any(mapped):
                    return
                if self._crew.idle.get(worker.name) is worker and (work := self._choose(worker, now, mapped)):
                    self._attempts.start(work, worker, now)
                    served.append(worker)
            offered = served

    def _choose(self, worker: Worker, now: float, mapped: bool) -> Work | None:
        if now < worker.resting_until:
            self._offer_at(worker, worker.resting_until)
            return None
        if work := self._backlog.take_near(worker.node, worker.rack, mapped):
            worker.starved_since = None
            return work
        return self._choose_distant(worker, now)

    def _choose_distant(self, worker: Worker, now: float) -> Work | None:
        if worker.starved_since is None:
            worker.starved_since = now
        due = worker.starved_since + self._policy.node_wait_seconds
        work = self._backlog.first_map(worker.rack)
        if work is None:
            work, due = self._backlog.first_map(None), due + self._policy.rack_wait_seconds
        if work and now >= due:
            if self._may_move(work, now):
                self._moved_maps += 1
                return self._backlog.take_map(work)
            due = now + self._policy.rack_wait_seconds
        self._offer_at(worker, due)
        return None

    def _may_move(self, work: Work, now: float) -> bool:
        """A few tasks may always leave their input; more, only if the step would take far longer."""
        crowded_share = min(1.5 / len(self._crew.workers), 0.5)
        self._lopsided |= self._backlog.competition(work) > crowded_share * self._maps
        crew_is_short = self._places is not None
        if self._lopsided or crew_is_short or self._moved_maps + 1 <= self._policy.moved_share * self._maps:
            return True
        typical = self.pace.typical_seconds("map")
        return typical is not None and now - self._began > 2 * typical * ceil(self._maps / self._crew.slots)

    def _offer_at(self, worker: Worker, at: float) -> None:
        if (at, worker) not in self._timed:
            self._timed.add((at, worker))
            heappush(self._timers, (at, next(self._order), worker))

    def _start_backups(self, now: float, running: Collection[Work]) -> None:
        stragglers = self.pace.stragglers(running, self._policy, now)
        for work in stragglers:
            self._crew.workers[work.running[0].worker].slow = True
        for work in stragglers:
            spare = None
            for worker in self._crew.idle.values():
                if worker.name != work.running[0].worker and now >= worker.resting_until:
                    spare = worker
                    if not worker.slow:
                        break
            if spare:
                self._attempts.start(work, spare, now)
