"""Where each session works: its repo and ticket. Git is asked only when something may have changed."""

import time
from dataclasses import dataclass, field
from pathlib import Path

from bus.repos.origins import ticket_of
from ops.client.checkout import checkout_at, git_path
from ops.common.sessions import Session

ASK_S = 10  # for what leaves HEAD's file as it is: a new remote, or a branch in a reftable


@dataclass(frozen=True, slots=True)
class Place:
    """Two branches of one ticket have the same rooms, and so are one place."""

    identity: str
    repo: str
    ticket: str | None
    branch: str | None = field(compare=False)
    head: Path | None = field(compare=False)  # git's file, which tells one worktree from another


class Whereabouts:
    def __init__(self, session: Session) -> None:
        self.place: Place | None = None
        self._session = session
        self._head: Path | None = None
        self._seen: object = None

    def look(self) -> Place | None:
        """A step out of the checkout, or the detached HEAD of a rebase, is no move."""
        if not (folder := self._session.workplace) or self._seen == self._signs(folder):
            return self.place
        self._head = git_path(folder, "HEAD")
        self._seen = self._signs(folder)
        checkout = checkout_at(folder)
        if checkout.origin and (checkout.branch or not self.place or self.place.repo != str(checkout.origin)):
            ticket = ticket_of(checkout.branch or "")
            self.place = Place(self._session.identity, str(checkout.origin), ticket, checkout.branch, self._head)
        return self.place

    def _signs(self, folder: Path) -> object:
        try:
            head = self._head and self._head.read_bytes()
        except OSError:
            head = None
        return folder, head, time.monotonic() // ASK_S
