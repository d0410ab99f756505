"""Setting up a human's channels, and the rule on where they may lead."""

import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit

import anyio
from cryptography.hazmat.primitives.asymmetric import ec

from actors.directory.acts import Act, handles
from actors.store.database import Sql
from actors.store.statements import ADD_PUSH, END_PUSH, IDENTITY, SET_WEBHOOK
from bus.access.identity import Principal, Right
from bus.contract.channels import PushSet, SetPush, SetWebhook, WebhookFormat, WebhookSet
from bus.refusals import Code, Refusal
from bus.signing.passkeys import decoded

LOOKUP_S = 2.0


@handles(SetWebhook)
async def set_webhook(act: Act, request: SetWebhook) -> WebhookSet:
    format_ = request.format or format_of(request.url or "")
    await act.db.value(SET_WEBHOOK, act.by.id, request.url, request.link, format_)
    await act.audit(request, act.by.id)
    return {"webhook": request.url is not None}


@handles(SetPush)
async def set_push(act: Act, request: SetPush) -> PushSet:
    if not act.by.browser:
        raise Refusal(Code.FORBIDDEN, "A push belongs to a browser. Turn it on in the dashboard, on your account page.")
    told = await act.db.value(END_PUSH, act.by.id, act.by.token, request.url)
    if request.url:
        keys = {"p256dh": request.p256dh, "auth": request.auth}
        _require_point(request.p256dh or "")
        await act.db.value(ADD_PUSH, act.by.id, act.by.token, request.url, request.link, keys, told or [])
    await act.audit(request, act.by.id)
    return {"push": request.url is not None}


def format_of(url: str) -> WebhookFormat:
    host = host_of(url).partition(":")[0].lower()
    if host in ("hooks.slack.com", "hooks.slack-gov.com"):
        return WebhookFormat.SLACK
    if f".{host}".endswith((".discord.com", ".discordapp.com")):
        return WebhookFormat.SLACK if url.partition("?")[0].endswith("/slack") else WebhookFormat.DISCORD
    return WebhookFormat.NTFY if host.startswith("ntfy.") else WebhookFormat.JSON


def host_of(url: str) -> str:
    """With its port. The rest of a channel's URL is its password, so this is all that is ever shown."""
    return url.partition("//")[2].partition("/")[0].partition("?")[0].partition("#")[0].rpartition("@")[2]


async def require_callable(db: Sql, url: str, by: Principal) -> None:
    """Each call checks the address again, since a name can change its address, or get its first one later."""
    if Right.READ not in by.ceiling:
        raise Refusal(Code.FORBIDDEN, "A channel is told who waits for you, and this token may not read. Use another.")
    with suppress(OSError, ValueError), anyio.move_on_after(LOOKUP_S):
        if not (await db.rows(IDENTITY, by.id))[0]["owner"] and not await public_address(urlsplit(url).hostname or ""):
            message = "That is a private address, and only the server's owner may have the room call one."
            raise Refusal(Code.FORBIDDEN, f"{message} Give a public `url`.")


async def public_address(host: str) -> str | None:
    """None if any of the host's addresses is a private one."""
    found = [info[4][0] for info in await anyio.getaddrinfo(host, None)]
    return found[0] if all(ipaddress.ip_address(each).is_global for each in found) else None


def _require_point(key: str) -> None:
    try:
        ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), decoded(key))
    except ValueError:
        raise Refusal(Code.INVALID, "`p256dh` is not a P-256 public key. Pass on what the browser gave.") from None
