"""Whom the kill switches stop, and whose token has ended. Commits and reads both use this module."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from bus.access.identity import Kind, Principal
from bus.contract.guardrails import Level
from bus.refusals import Code, Refusal


@dataclass(frozen=True, slots=True)
class Switch:
    level: Level
    target: str | None = None  # the id of the token, identity, circle or tenant
    identity: str | None = None  # whose token it is, while that token is valid
    resumed_epoch: int | None = None
    message: str | None = None  # from the human, for the agent


@dataclass(frozen=True, slots=True)
class Brakes:
    """As of one epoch. Each stop, resume or end of a token begins the next.

    A commit checks that no later epoch concerns the server or a tenant of its circle.
    """

    epoch: int | None = None
    since: int | None = None  # they know every resume after this epoch
    switches: tuple[Switch, ...] = ()  # one tenant's and the server's: those that are on, and those resumed since
    token_ends: dict[str, datetime] = field(default_factory=dict)

    def stop(self, principal: Principal, circle: str | None = None) -> Switch | None:
        """The switch that stops this agent. One that is off again still stops what a door let in before that."""
        if principal.kind is Kind.HUMAN:
            return None
        scopes = (None, principal.tenant, principal.id, principal.token, circle)
        for switch in self.switches:
            if switch.target in scopes and (switch.resumed_epoch is None or principal.epoch < switch.resumed_epoch):
                return switch
        return None

    def reach_back_to(self, principal: Principal) -> bool:
        """Whether they know every resume since a door checked this token."""
        return self.since is not None and self.since <= principal.epoch

    def require_token(self, principal: Principal, now: datetime) -> None:
        if principal.token in self.token_ends and self.token_ends[principal.token] <= now:
            raise Refusal(Code.FORBIDDEN, "This token has ended. Ask an admin for a new one.")

    def require_running(self, principal: Principal, circle: str | None = None) -> None:
        if switch := self.stop(principal, circle):
            if switch.resumed_epoch:
                raise Refusal(Code.STOPPED, "A human stopped you while this was on its way. It was not done.")
            message = f"A human has stopped this {switch.level}. End your work now, and do not retry."
            message += " You are woken if anything waits for you when they resume it."
            raise Refusal(Code.STOPPED, f"{message} Their message: {switch.message}" if switch.message else message)

    def touch(self, identity: str, circles: Iterable[str]) -> bool:
        """Whether a switch that is on covers this agent in one of these circles, or any valid token of it."""
        scopes = {identity, *circles}
        return any(
            switch.level in (Level.TENANT, Level.SERVER) or switch.target in scopes or switch.identity == identity
            for switch in self.switches
            if switch.resumed_epoch is None
        )
