"""Runs a job graph. A job fails alone: only the jobs that need its result are skipped."""

import heapq
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from decomix._core import Context
from decomix.experiments.execution.outcome import Outcome, attempt, failure_reason
from decomix.experiments.execution.store import ResultsCache, Store
from decomix.experiments.jobs.graph import Job

# Jobs take turns at the GIL, so a few more than there are threads keep the kernels' pool fed.
SPARE_JOBS = 2
STOP_POLL_SECONDS = 0.1
STOP_PATIENCE_SECONDS = 0.5


class Remote(Protocol):
    """Somewhere else to run the jobs that read no files."""

    slots: int

    def attempt(self, job: Job, fetch: Callable[[str], Any]) -> tuple[Outcome, Any]: ...
    def forget(self, key: str) -> None: ...


class Executor:
    def __init__(
        self,
        jobs: Sequence[Job],
        store: Store,
        context: Context,
        remote: Remote | None = None,
    ) -> None:
        self.outcomes: dict[str, Outcome] = {}
        self._jobs = jobs
        self._store = store
        self._context = context
        self._remote = remote
        self._results = ResultsCache(store)
        self._names = {job.key: job.name for job in jobs}
        # Failed jobs and all that follows from them. None of it is stored, so the next run tries again.
        self._tainted: set[str] = set()
        self._changed = threading.Condition()
        self._slots = context.threads + (SPARE_JOBS if context.threads > 1 else 0)
        self._local_slots = threading.Semaphore(self._slots)
        self._fault: BaseException | None = None
        # Ready jobs go in plan order, which finishes with one table before it loads the next.
        self._ready: list[int] = []
        self._waiting_for: dict[int, int] = {}
        self._dependents: dict[str, list[int]] = {}
        self._users: Counter[str] = Counter()

    def result(self, key: str, keep: bool = True) -> Any:
        """A finished job's result; None if it has none. `keep` holds it in memory for others, while there is room."""
        return self._results.get(key, keep) if self.outcomes[key].status in ("done", "cached") else None

    def run(self) -> None:
        self._find_work()
        count = min(self._slots if self._remote is None else self._remote.slots, len(self._waiting_for))
        workers = [threading.Thread(target=self._work, daemon=True) for _ in range(count)]
        try:
            for worker in workers:
                worker.start()
            for worker in workers:
                while worker.is_alive() and self._fault is None:
                    worker.join(STOP_POLL_SECONDS)
        except BaseException as interrupt:
            self._stop(interrupt)
        if self._fault is not None:
            # Kernels and commands stop at once; a user's Python function cannot be made to, and is left behind.
            for worker in filter(threading.Thread.is_alive, workers):
                worker.join(STOP_PATIENCE_SECONDS / count)
            raise self._fault

    def _find_work(self) -> None:
        for index, job in enumerate(self._jobs):
            if (entry := self._store.read(job.key)) is not None:
                skipped, payload = entry
                self.outcomes[job.key] = Outcome("skipped", payload.decode()) if skipped else Outcome("cached")
                continue
            unfinished = {key for key in job.needs if key not in self.outcomes}
            self._waiting_for[index] = len(unfinished)
            self._users.update(job.needs)
            for key in unfinished:
                self._dependents.setdefault(key, []).append(index)
            if not unfinished:
                self._ready.append(index)

    def _stop(self, fault: BaseException) -> None:
        with self._changed:
            self._fault = self._fault or fault
            self._context.cancel()
            self._changed.notify_all()

    def _work(self) -> None:
        try:
            while (job := self._next()) is not None:
                try:
                    outcome = self._perform(job)
                except MemoryError as error:  # In fetching its inputs, or in storing its result.
                    outcome = Outcome("failed", failure_reason(error))
                    self._tainted.add(job.key)
                self._finish(job, outcome)
        except BaseException as fault:
            self._stop(fault)

    def _next(self) -> Job | None:
        with self._changed:
            self._changed.wait_for(lambda: self._ready or self._fault or len(self.outcomes) == len(self._jobs))
            return self._jobs[heapq.heappop(self._ready)] if self._ready and self._fault is None else None

    def _perform(self, job: Job) -> Outcome:
        clean = self._tainted.isdisjoint(job.needs)
        absent = next((key for key in job.needs if self.outcomes[key].reason is not None), None)
        if absent is not None and not job.tolerant:
            cause = self.outcomes[absent]
            reason = f"{self._names[absent]} failed" if cause.status == "failed" else cause.reason
            outcome = Outcome("skipped", reason)
            value = None
        elif self._remote is None or job.local:
            with self._local_slots:
                outcome, value = attempt(job, self._context, [self.result(key) for key in job.needs])
        else:
            outcome, value = self._remote.attempt(job, self.result)
        if outcome.status == "failed" or not clean:
            self._tainted.add(job.key)
        if outcome.status == "done":
            self._results.put(job.key, value, store=clean)
        elif outcome.status == "skipped" and clean:
            self._store.write(job.key, True, str(outcome.reason).encode())
        return outcome

    def _finish(self, job: Job, outcome: Outcome) -> None:
        with self._changed:
            self.outcomes[job.key] = outcome
            for index in self._dependents.pop(job.key, ()):
                self._waiting_for[index] -= 1
                if not self._waiting_for[index]:
                    heapq.heappush(self._ready, index)
            for key in job.needs:
                self._users[key] -= 1
                if not self._users[key]:
                    self._results.forget(key)
                    if self._remote is not None:
                        self._remote.forget(key)
            self._changed.notify_all()
