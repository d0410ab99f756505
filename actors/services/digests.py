"""Keeping each human's place in the digest. It spans circles and is in no chain, so this is no circle's command."""

from actors.runtime.clock import Clock
from actors.runtime.service import signed_in
from actors.store.database import Database
from actors.store.guardrails import require_valid_token
from actors.store.seats import circle_names
from actors.store.statements import MARK_DIGEST_READ
from bus.access.addressing import NO_CIRCLE, choose_circle
from bus.access.identity import Principal
from bus.contract.base import AnyRequest
from bus.contract.digest import MarkDigestRead
from bus.contract.results import Nothing


class DigestPlaces:
    def __init__(self, db: Database, clock: Clock) -> None:
        self._db = db
        self._clock = clock

    async def answer(self, request: AnyRequest, principal: Principal | None) -> Nothing:
        """A place moves only forwards, unless a clock that stepped back has left it in the future."""
        assert isinstance(request, MarkDigestRead)
        me, now = signed_in(principal), self._clock()
        await require_valid_token(self._db, me, now)
        names = await circle_names(self._db, me.id, request.circle)
        circles = (
            [choose_circle(names, request.circle)] if request.circle else [NO_CIRCLE, *filter(names.get, request.heads)]
        )
        await self._db.value(MARK_DIGEST_READ, me.id, circles, min(request.until, now), request.heads, now)
        return {}
