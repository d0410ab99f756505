"""What the verifier answers: checkpoints, proofs and keys. The query service decides who may read a circle."""

import secrets
from base64 import b64encode

import anyio

from actors.chain.export import entry_line, proof_header_line
from actors.chain.verify import Broken
from actors.directory.issuing import require_admin
from actors.runtime.clock import Clock
from actors.runtime.service import signed_in
from actors.store.audit import audit
from actors.store.database import Database
from actors.store.guardrails import require_valid_token
from actors.store.statements import NAME_SIGNER
from actors.verifier import decisions, subtrees
from actors.verifier.actor import Signed, Verifier
from bus.access.identity import Principal
from bus.contract.base import AnyRequest
from bus.contract.evidence import (
    DecisionLines,
    ExportDecisions,
    GetCheckpoint,
    GetProof,
    GetTaskLinks,
    GetVerification,
    KeyList,
    ProofFile,
    RotateKey,
    SignedHead,
    StoredLink,
    Verification,
    VerifyCircle,
)
from bus.refusals import Code, Refusal, unavailable
from bus.signing import merkle
from bus.signing.checkpoints import Checkpoint
from bus.system import files
from bus.transport import client
from bus.transport.connection import Connection
from bus.wire import Json

PATIENCE_S = 5.0
MOVED = (
    "The signing folder was moved or removed while the room ran, so a new key would be lost at the next start. "
    "Restart the room, and then rotate the key."
)


class Notary:
    def __init__(self, db: Database, bus: Connection, clock: Clock, verifier: Verifier) -> None:
        self._db = db
        self._bus = bus
        self._clock = clock
        self._verifier = verifier
        self._keyring = verifier.keyring
        self._place: tuple[int, int] | None = None  # of the signing folder, when this host started

    async def make_first_key(self) -> None:
        """Only the very first host to start does, so that no two sign with different keys.

        The database says that there is a key only once its file is there, so an interrupted start is completed.
        """
        async with self._db.transaction() as db:
            first = await db.value(NAME_SIGNER, name := _new_name()) == name
            if first and not self._keyring.file.exists():
                try:
                    self._keyring.rotate(name, self._clock())
                except OSError as error:  # or the transaction would take it for a lost connection
                    why = f"Cannot save the signing key in {self._keyring.folder}: {error.strerror}."
                    raise Refusal(Code.BLOCKED, f"{why} Check AGENT_ROOM_SIGNING_FOLDER and its owner.") from None
        files.remove_drafts(self._keyring.folder)
        self._place = self._keyring.place()

    async def answer(
        self, request: AnyRequest, principal: Principal | None
    ) -> SignedHead | ProofFile | Verification | KeyList | DecisionLines:
        me = signed_in(principal)
        match request:
            case GetCheckpoint():
                circle = await client.ask(self._bus, GetVerification(circle=request.circle), me)
                return await self._checkpoint(circle["circle"], request.since)
            case GetProof():
                links = await client.ask(self._bus, GetTaskLinks(circle=request.circle, task=request.task), me)
                return await self._proof(links["circle"], links["task"], links["links"], links["issuers"])
            case ExportDecisions():
                return await decisions.export(self._bus, self._keyring, request, me, self._clock())
            case VerifyCircle():
                circle = await client.ask(self._bus, GetVerification(circle=request.circle), me)
                with anyio.move_on_after(PATIENCE_S):
                    outcome = await self._verifier.verify(circle["circle"], full=True)
                    if isinstance(outcome, Refusal) and "seq" not in outcome.details:
                        raise outcome
                return await client.ask(self._bus, GetVerification(circle=circle["circle"]), me)
        await require_valid_token(self._db, me, self._clock())
        if isinstance(request, RotateKey):
            await require_admin(self._db, me, of_server=True)
            me.require_terminal("rotate the signing key", "key rotate")
            if self._place not in (None, self._keyring.place()):
                raise Refusal(Code.BLOCKED, MOVED)
            self._keyring.rotate(await self._db.value(NAME_SIGNER, _new_name()), self._clock())
            await audit(self._db, self._clock(), me, request, me.tenant)
        return KeyList(keys=self._keyring.listing())

    async def _checkpoint(self, circle: str, since: str | None) -> SignedHead:
        signed = await self._signed(circle)
        latest, keys = signed.checkpoint, [str(key) for key in self._keyring.verifier_keys()]
        result = SignedHead(circle=circle, size=latest.size, head=signed.head, checkpoint=latest.note, keys=keys)
        if since is None:
            return result
        if (kept := self._keyring.own(circle, since)) is None:
            return result | {"proof": None}
        proof = await self._consistency(circle, kept, latest)
        if proof is None and kept.origin == latest.origin:
            # Our own signature on a history that we no longer have. Remembering it makes every check fail on it.
            self._keyring.remember(circle, kept)
            await self._signed(circle)
        return result | {"proof": None if proof is None else _encoded(proof)}

    async def _consistency(self, circle: str, old: Checkpoint, new: Checkpoint) -> list[bytes] | None:
        if old.size > new.size:
            return None
        proof = await self._hashes(circle, merkle.consistency_path(old.size, new.size))
        if merkle.extends(new.root, new.size, old.root, old.size, proof):
            return proof
        return None

    async def _proof(self, circle: str, task: str, links: list[StoredLink], issuers: Json) -> ProofFile:
        latest = (await self._signed(circle)).checkpoint
        paths = [merkle.inclusion_path(link["seq"] - 1, latest.size) for link in links]
        hashes = iter(_encoded(await self._hashes(circle, [span for path in paths for span in path])))
        lines = [
            entry_line(link["entry"], link["hash"], link["salt"], link["words"], [next(hashes) for _ in path])
            for link, path in zip(links, paths, strict=True)
        ]
        header = proof_header_line(circle, task, latest.note, str(self._keyring.verifier_keys()[0]), issuers)
        return {"task": task, "lines": [header, *lines]}

    async def _hashes(self, circle: str, spans: list[merkle.Span]) -> list[bytes]:
        try:
            return await subtrees.hashes(self._db, circle, spans)
        except Broken:
            await self._signed(circle, full=True)
            return await subtrees.hashes(self._db, circle, spans)

    async def _signed(self, circle: str, *, full: bool = False) -> Signed:
        outcome: Signed | Refusal = unavailable("The verifier is still reading this log.")
        with anyio.move_on_after(PATIENCE_S):
            outcome = await self._verifier.verify(circle, full=full)
        if isinstance(outcome, Refusal):
            raise outcome
        return outcome


def _new_name() -> str:
    return f"agent-room/{secrets.token_hex(8)}"


def _encoded(hashes: list[bytes]) -> list[str]:
    return [b64encode(each).decode() for each in hashes]
