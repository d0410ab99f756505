"""Connecting a service to NATS, with a `Problem` if that fails."""

import re
import ssl
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import nats.errors

from bus.transport.connection import BUS_ERRORS, Connection, TurnedAway
from bus.transport.credentials import NO_CREDENTIALS, Credentials
from bus.transport.majority import staying_with_majority
from ops.common.problem import Problem

CREDS = re.compile(rb"BEGIN NATS USER JWT.+BEGIN USER NKEY SEED-+\s+SU[A-Z2-7]{56}\s", re.DOTALL)


class NotUp(Problem):
    """NATS or PostgreSQL may only be slow to start, so `serve` waits."""


@asynccontextmanager
async def connected(nats_url: str, name: str, credentials: Credentials = NO_CREDENTIALS) -> AsyncIterator[Connection]:
    _check_files(credentials)
    async with AsyncExitStack() as stack:
        try:
            bus = await stack.enter_async_context(Connection.open(nats_url, f"agent-room {name}", credentials))
        except TurnedAway as refused:
            raise Problem(_advice(refused.reason)) from None
        except (nats.errors.Error, ValueError):
            raise Problem("AGENT_ROOM_NATS_URL is malformed. Give nats://HOST:4222, or several with commas.") from None
        except BUS_ERRORS:
            raise NotUp(
                "Cannot connect to NATS. Check AGENT_ROOM_NATS_URL and, if it wants one, the client certificate."
            ) from None
        await stack.enter_async_context(staying_with_majority(bus))
        yield bus


def _advice(reason: Exception) -> str:
    if isinstance(reason, ssl.SSLCertVerificationError):
        return "NATS's certificate is not trusted. Check AGENT_ROOM_NATS_CA_FILE, and the host in AGENT_ROOM_NATS_URL."
    if isinstance(reason, nats.errors.SecureConnWantedError):
        return "NATS offers no TLS. Turn it on there, or use nats:// in AGENT_ROOM_NATS_URL and no certificate files."
    return "NATS refuses the credentials. Check AGENT_ROOM_NATS_URL, or the user, password, token or creds file."


def _check_files(credentials: Credentials) -> None:
    try:
        credentials.tls()
    except OSError:
        raise Problem(
            "Cannot load the TLS files for NATS. AGENT_ROOM_NATS_CA_FILE, _CERT_FILE and _KEY_FILE must be readable "
            "PEM, and the key must be the certificate's, with no passphrase."
        ) from None
    if credentials.creds_file and not CREDS.search(Path(credentials.creds_file).read_bytes()):
        raise Problem("AGENT_ROOM_NATS_CREDS_FILE holds no user JWT and seed. Make one with `nsc generate creds`.")
