"""A job that has not ended: carries its scheduler's instructions to the journal and to its workers.

Every method is called inside a transaction, so no order leaves before what led to it is durable.
"""

import threading
import time
from collections.abc import Callable
from itertools import count

from msgspec.structs import replace

from kubereduce.logs import Log
from kubereduce.master.files import FilesService
from kubereduce.master.jobs.log import JobLog, stored_entries
from kubereduce.master.jobs.places import places_of
from kubereduce.master.jobs.records import Over, Running, Shelf
from kubereduce.master.jobs.sessions import LONGEST_SILENCE_SECONDS, SILENCE_SECONDS, Session
from kubereduce.master.jobs.status import with_pod_names
from kubereduce.master.term import Term
from kubereduce.names import split_address
from kubereduce.rpc.workers import Order, Report, Worker
from kubereduce.scheduler import events
from kubereduce.scheduler.history import History, Summary
from kubereduce.scheduler.scheduler import Scheduler

log = Log(__name__)

_SETTLE_SECONDS = 3.0  # by then the chunkservers have told a new master where the chunks are


class RunningJob:
    def __init__(
        self, uid: str, record: Running, term: Term, files: FilesService, on_end: Callable[[str, Over], None]
    ) -> None:
        self.uid, self.record = uid, record
        self._term, self._files, self._on_end = term, files, on_end
        self._shelf = Shelf(term.journal, uid)
        self._scheduler = self._new_scheduler([])
        self._save_keys: list[str] = []
        self._sessions: dict[str, Session] = {}
        self._session_numbers = count()
        self._timed_out: set[str] = set()
        self._gone_pods: set[str] = set()
        self._silence_limit = SILENCE_SECONDS
        self._locate_again_at: float | None = None
        self.log = JobLog(self._shelf, term.number, [])
        self.news = threading.Condition(term.journal.lock)  # the log has grown, or the job has ended
        self.ended = False

    def begin(self) -> None:
        self._shelf.put_record(self.record)
        self.handle(events.Suspended() if self.record.suspended else events.Tick())

    def carry_on(self) -> None:
        """From what an earlier master stored."""
        saved = list(self._shelf.read("save"))
        self._save_keys = [key for key, _ in saved]
        self.log = JobLog(self._shelf, self._term.number, stored_entries(self._shelf))
        self._locate_again_at = time.time() + _SETTLE_SECONDS
        try:
            self._scheduler = self._new_scheduler(saved)
        except Exception as error:
            self._give_up(error)
        else:
            self.handle(events.Suspended() if self.record.suspended else events.Tick())

    @property
    def needs_workers(self) -> bool:
        return not (self.ended or self.record.suspended)

    @property
    def pods(self) -> list[str]:
        return sorted(split_address(address)[0] for address in self._sessions)

    def summary(self) -> Summary:
        return self._scheduler.summary()

    def history(self) -> History:
        return with_pod_names(self._scheduler.history(self.record.name))

    def adjust(self, slots: int, suspended: bool) -> None:
        before, self.record = self.record, replace(self.record, slots=slots, suspended=suspended)
        if self.record != before:
            self._shelf.put_record(self.record)
        if slots != before.slots:
            self.handle(events.Resized(slots))
        if suspended != before.suspended:
            log.info("job suspended" if suspended else "job resumed", job=self.record.name)
            self.handle(events.Suspended() if suspended else events.Resumed())
        if suspended:
            for address in list(self._sessions):
                self._lose(address, "suspended")

    def session_of(self, worker: Worker) -> Session | None:
        """A worker that has none joins. None: it should exit."""
        address = worker.address
        if not self.needs_workers or split_address(address)[0] in self._gone_pods:
            return None
        if address not in self._sessions:
            if address in self._timed_out:  # it was only slow, so the next one is given longer
                self._timed_out.remove(address)
                self._silence_limit = min(2 * self._silence_limit, LONGEST_SILENCE_SECONDS)
            name = f"{self._term.number}-{next(self._session_numbers)}"
            self._sessions[address] = Session(name, self._term.journal.lock)
            log.info("worker joined", job=self.record.name, worker=address, node=worker.node)
            rack = self._files.rack_of(worker.node)
            self.handle(events.WorkerJoined(address, worker.slots, worker.node, rack))
        return self._sessions.get(address)

    def take_report(self, report: Report) -> None:
        session = self._sessions.get(report.worker)
        if session is None or session.name != report.session or report.number <= session.last_report:
            return
        session.last_report = report.number
        for entry in report.prints:
            self.log.add(entry)
            self.news.notify_all()
        for progressed in report.progressed:
            self.handle(progressed)
        for finished in report.finished:
            self.handle(finished)
        if report.leaving:
            self.lose_pod(split_address(report.worker)[0])

    def lose_pod(self, pod: str) -> None:
        if pod in self._gone_pods:
            return
        self._gone_pods.add(pod)
        for life in self._scheduler.workers:
            if life.lost is None and split_address(life.name)[0] == pod:
                self._lose(life.name, "gone")

    def tick(self, passed_seconds: float) -> None:
        for address, session in list(self._sessions.items()):
            if session.silent_for(passed_seconds) > self._silence_limit:
                self._timed_out.add(address)
                self._lose(address, "silent")
        now, wake_at = time.time(), self._scheduler.wake_at
        if self._locate_again_at is not None and now >= self._locate_again_at:
            self._locate_again_at = None
            step = len(self.summary().steps) - 1
            self.handle(events.Located(step, places_of(self._scheduler.splits, self._files)))
        if wake_at is not None and now >= wake_at:
            self.handle(events.Tick())

    def handle(self, event: events.Event) -> None:
        if self.ended:
            return
        try:
            instructions = self._scheduler.handle(event, time.time())
        except Exception as error:
            self._give_up(error)
            return
        for instruction in instructions:
            self._obey(instruction)
        for instruction in instructions:  # last, so that what follows from them keeps its order
            if isinstance(instruction, events.Locate):
                self.handle(events.Located(instruction.step, places_of(instruction.splits, self._files)))

    def _obey(self, instruction: events.Instruction) -> None:
        match instruction:
            case events.Save():
                self._save_keys.append(instruction.key)
                self._shelf.put("save", instruction.key, instruction.value)
            case events.Start():
                self._send(instruction.worker, Order(start=instruction))
            case events.Cancel():
                self._send(instruction.worker, Order(cancel=instruction))
            case events.Release():
                self._send(instruction.worker, Order(release=instruction))
            case events.Ended():
                self._end()

    def _send(self, address: str, order: Order) -> None:
        if session := self._sessions.get(address):
            session.send(order)

    def _lose(self, address: str, reason: str) -> None:
        if self.ended:
            return
        if session := self._sessions.pop(address, None):
            session.close()
        log.info("worker lost", job=self.record.name, worker=address, reason=reason)
        self.handle(events.WorkerLost(address))

    def _end(self) -> None:
        self.ended = True
        history = self.history().pack()
        over = Over(self.record.name, self.summary(), self.record.uploads, len(history) + self.log.close())
        self._shelf.put_record(over)
        self._shelf.put_history(history)
        for key in self._save_keys:
            self._shelf.put("save", key, None)
        for session in self._sessions.values():
            session.close()
        self._sessions.clear()
        self.news.notify_all()
        log.info("job ended", job=self.record.name, phase=over.summary.phase)
        self._on_end(self.uid, over)

    def _new_scheduler(self, saved: list[tuple[str, bytes]]) -> Scheduler:
        record = self.record
        return Scheduler(record.spec, record.slots, time.time(), term=self._term.number, saved=saved)

    def _give_up(self, error: Exception) -> None:
        """One job's broken state must not bring down every master in turn, and the files with them."""
        log.exception("scheduler failed", job=self.record.name)
        self._scheduler = self._new_scheduler([])
        self.handle(events.Aborted(f"The master could not schedule this job: {error!r}. Please report it."))
