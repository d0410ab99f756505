"""One repository's dealings with the room: take a delivery, keep it while it is checked, and report.

The worker's own thread only calls the room, so the room hears from it however long a check takes. Each delivery that
it holds has a thread too. One of them is at work, and the others wait for the human or for another try.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from threading import Event, Thread

from bus import limits
from bus.contract.checks import CheckerWork, CheckJob, ReportCheck, Sighted, TakeDelivery
from bus.refusals import Code, Refusal
from bus.text.cleaning import escaped
from ops.client.checker.consent import require_yes
from ops.client.checker.judging import judge
from ops.client.checker.landing import Lookout, Supervised
from ops.client.checker.repos import Repo
from ops.client.checker.workshop import Plan, Workshop
from ops.client.link.connections import connect_with
from ops.client.prompts.asking import PASSING
from ops.common.home import Home
from ops.common.patience import backoff_s
from ops.common.problem import Denied, Problem

BEAT_S = 2  # while it holds a delivery: how soon it learns that one was dropped
POLL_S = limits.CHECKER_BEAT_S - 2
RETRY_S = 15  # before it lets go of a delivery that it could not judge, which the room then deals out again


class Dropped(Exception):
    """The delivery needs no verdict from this checker any more."""


@dataclass(slots=True)
class Held:
    job: CheckJob
    at_work: bool = True
    dropped: Event = field(default_factory=Event)

    def watch(self) -> None:
        if self.dropped.is_set():
            raise Dropped


class Worker:
    def __init__(self, home: Home, repo: Repo, log: Callable[[str], None], supervised: Supervised) -> None:
        self.repo, self._home, self._write, self._supervised = repo, home, log, supervised
        self._held: dict[int, Held] = {}
        self._over, self._freed = Event(), Event()
        self._lookout = Lookout(home, repo, self._log, supervised)

    @property
    def is_idle(self) -> bool:
        return not self._held

    def start(self) -> None:
        Thread(target=self._keep_calling, name="checker", daemon=True).start()
        self._lookout.start()

    def stop(self) -> None:
        self._over.set()
        self._drop_all()
        self._lookout.stop()

    def _keep_calling(self) -> None:
        failures, trouble = count(), None
        while not self._over.is_set():
            before, trouble = trouble, self._supervised(self._round)
            if trouble != before:
                self._log(trouble or "It reaches the room again.")
            if trouble:
                self._over.wait(backoff_s(next(failures), 0.25, limits.CHECKER_BEAT_S / 2))
            else:
                failures = count()
        self._drop_all()

    def _round(self) -> None:
        self._freed.clear()
        held = self._held.copy()
        free = len(held) < limits.HELD_DELIVERIES and not any(each.at_work for each in held.values())
        work = self._take(list(held), free)
        if "unlanded" in work:
            self._lookout.look_for(work["unlanded"])
        for delivery in held.keys() & set(work["dropped"]):
            held[delivery].dropped.set()
        if job := work["job"]:
            self._held[job["delivery"]] = new = Held(job)
            Thread(target=self._attend, args=[new], name="delivery", daemon=True).start()
        if job or work["dropped"] or not free:
            self._freed.wait(BEAT_S)

    def _take(self, holding: list[int], free: bool) -> CheckerWork:
        wait_s = 0 if not free else BEAT_S if holding else POLL_S
        wanted, patience_s = {"holding": holding, "free": free, "wait_s": wait_s}, wait_s + limits.REQUEST_TIMEOUT_S
        try:
            return connect_with(self._home, self.repo.token).call(
                TakeDelivery, "/checker", wanted, patience_s=patience_s
            )
        except (Denied, Refusal) as refusal:
            if isinstance(refusal, Denied) or refusal.code is Code.FORBIDDEN:
                self._drop_all()
            raise

    def _attend(self, held: Held) -> None:
        if trouble := self._supervised(partial(self._check, held)):
            self._log(f"Delivery {held.job['delivery']} has no verdict yet: {trouble}")
            self._step_aside(held)
            held.dropped.wait(RETRY_S)
        del self._held[held.job["delivery"]]
        self._freed.set()

    def _check(self, held: Held) -> None:
        with suppress(Dropped):
            workshop = Workshop(self._home, self.repo, held.watch)
            self._report(held, judge(workshop, held.job, partial(self._approve, held, workshop)))
            workshop.clone.tidy()

    def _approve(self, held: Held, workshop: Workshop, plan: Plan) -> None:
        self._step_aside(held)
        require_yes(self._home, self.repo, workshop.clone, plan, held.job["delivery"], held.watch)
        held.at_work = True

    def _step_aside(self, held: Held) -> None:
        held.at_work = False
        self._freed.set()

    def _report(self, held: Held, found: Sighted | None) -> None:
        """It waits out a room that is away, for as long as the delivery is held."""
        report = ReportCheck(delivery=held.job["delivery"], found=found).model_dump(mode="json")
        for failures in count():
            held.watch()
            try:
                connect_with(self._home, self.repo.token).call(ReportCheck, "/checker/report", report)
                return
            except Refusal as refusal:
                if refusal.code is Code.WRONG_STATE:
                    return
                if refusal.code not in PASSING:
                    raise
            except Problem:
                pass  # the worker's own thread logs this, and drops the delivery if the token has ended
            held.dropped.wait(backoff_s(failures, 0.25, BEAT_S))

    def _log(self, message: str) -> None:
        self._write(f"checker of {self.repo.source.name} for {self.repo.circle}: {escaped(message)}")

    def _drop_all(self) -> None:
        for held in self._held.copy().values():
            held.dropped.set()
