"""Carries the master's orders to the supervisor, and what the tasks do back to the master."""

from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from kubereduce.errors import KubereduceError
from kubereduce.logs import Log
from kubereduce.metrics import worker as metrics
from kubereduce.rpc.connection import Connection
from kubereduce.rpc.errors import Unreachable
from kubereduce.rpc.methods import Method, Reply, Request
from kubereduce.rpc.workers import POLL, REPORT, Order, Poll, Worker
from kubereduce.scheduler.events import Finished
from kubereduce.sizes import MIB
from kubereduce.supervisor.limits import container_memory
from kubereduce.supervisor.supervisor import Supervisor
from kubereduce.tasks import Failed, JobContext
from kubereduce.worker.lifetime import Lifetime, Stopped
from kubereduce.worker.outbox import Outbox

log = Log(__name__)

_OWN_MEMORY = 100 * MIB
_GOODBYE_SECONDS = 1.0


def call_patiently(master: Connection, method: Method[Request, Reply], request: Request) -> Reply:
    """A job outlives any gap between masters; it is for the operator to end a pod that waits in vain."""
    warned = False
    while True:
        try:
            return master.call(method, request, patience=10)
        except Unreachable as error:
            if not warned:
                log.warning("waiting for a master", cause=str(error))
            warned = True


class Agent:
    def __init__(self, master: Connection, job: JobContext, worker: Worker) -> None:
        self._master, self._job, self._worker = master, job, worker
        self._outbox = Outbox(job.id, worker.address)
        metrics.RUNNING.set_function(lambda: self._outbox.running)

    def run(self, folder: Path, lifetime: Lifetime) -> None:
        """Returns when the job needs this worker no more."""
        memory = container_memory()
        with Supervisor(
            self._job,
            folder,
            self._worker.slots,
            on_event=self._outbox.add_event,
            on_print=self._outbox.add_print,
            site="kubereduce.worker.site:ClusterSite",
            total_memory=memory and memory - _OWN_MEMORY,
        ) as supervisor:
            try:
                lifetime.run(lambda: self._take_orders(supervisor), self._send_reports)
            except Stopped:
                with suppress(KubereduceError):
                    self._master.call(REPORT, self._outbox.goodbye(), timeout=_GOODBYE_SECONDS, patience=0)
                raise

    def _take_orders(self, supervisor: Supervisor) -> None:
        session, received = "", 0
        while True:
            reply = call_patiently(self._master, POLL, Poll(self._job.id, self._worker, session, received))
            if not reply.session:
                return
            if reply.session != session:
                log.info("joined the job", session=reply.session)
                session, received = reply.session, 0
                for attempt in self._outbox.begin_session(session):
                    supervisor.cancel(attempt)
            for order in reply.orders:
                self._obey(order, supervisor)
            received += len(reply.orders)

    def _obey(self, order: Order, supervisor: Supervisor) -> None:
        if order.start:
            self._outbox.expect(order.start.attempt, order.start.task)
            supervisor.start(order.start.attempt, order.start.task)
        if order.cancel:
            self._outbox.drop(order.cancel.attempt)
            supervisor.cancel(order.cancel.attempt)
        if order.release:
            supervisor.release(order.release.attempts)

    def _send_reports(self) -> None:
        while True:
            report = self._outbox.take()
            try:
                call_patiently(self._master, REPORT, report)
            except KubereduceError as error:  # such as a plan that is too large to send
                failure = Failed("system", f"The master did not take a task's result: {error}")
                failed = [Finished(finished.attempt, failure) for finished in report.finished]
                call_patiently(self._master, REPORT, replace(report, finished=failed))
