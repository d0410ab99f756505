"""Tying this home to a room: its address, and the certificate to expect there."""

from contextlib import suppress

import psutil

from bus.access.identity import fold_name
from bus.contract.prompts import MachineHuman, WhoseMachine
from ops.client.clients.claude_code.installing import refresh_plugin
from ops.client.link import trust
from ops.client.link.http import Server
from ops.common.config import pinned_url, server_url
from ops.common.credentials import held_tokens, remember_room, save_token, sensor_token
from ops.common.home import Home
from ops.common.problem import Problem, Stranger
from ops.common.sessions import live_sessions


def adopt(home: Home, url: str, token: str) -> None:
    """For a new token or invite, before it is used. A home belongs to one room, so another room's is refused."""
    certificate, held = trust.certificate_to_pin(url, token), held_tokens(home)
    if held and url != server_url(home):
        try:
            _vouch(url, held)
        except Stranger:
            raise Problem(
                f"This machine belongs to the room at {server_url(home)}, and {url} is another. Nothing was changed. "
                f"For a second room, set AGENT_ROOM_HOME to another folder. If the first is gone, remove "
                f"{home.login_file}, {home.sensor_file} and {home.tokens}."
            ) from None
    _settle(home, url, certificate)


def follow(home: Home, url: str) -> None:
    """The room has moved to this address, or has a new certificate. The tokens that are here tell if that is true."""
    if not (held := held_tokens(home)):
        raise Problem("This machine has no token yet, so it needs an invite. Paste the whole command of one.")
    _settle(home, url, _vouch(url, held))


def machines_human(home: Home) -> MachineHuman:
    """The human whom the room has for this machine."""
    with Server.at(server_url(home), sensor_token(home)) as server:
        return server.call(WhoseMachine, "/fleet")


def accept(home: Home, name: str) -> str:
    """Let this human see and decide the machine's prompts. It keeps her id, so no later holder of the name can."""
    whose = machines_human(home)
    if whose["human"] != fold_name(name):
        raise Problem(
            f"The room has this machine as one of {whose['human']}, not of {name}, so nobody new was accepted. "
            "Ask whoever invited it."
        )
    save_token(home, home.human_file, whose["human_id"])
    return whose["human"]


def overruled(home: Home, url: str) -> str | None:
    """What to say if commands will not go to this address all the same."""
    if pinned_url(home) and (other := server_url(home)) != url:
        return f"Commands will still go to {other}. Unset AGENT_ROOM_URL, or remove `url` from {home.config_file}."
    return None


def _vouch(url: str, held: list[str]) -> str | None:
    for token in held[:-1]:
        try:
            return trust.certificate_to_pin(url, token)
        except Stranger:  # a restored room has forgotten the newer ones
            continue
    return trust.certificate_to_pin(url, held[-1])


def _settle(home: Home, url: str, certificate: str | None) -> None:
    remember_room(home, url, certificate)
    refresh_plugin(home)


def left_behind(home: Home) -> list[str]:
    """A running session follows the room by itself, unless it was started with another address. These did."""
    notices = []
    for session in live_sessions(home):
        with suppress(psutil.Error, Problem):
            url = server_url(home, psutil.Process(session.pid).environ().get("AGENT_ROOM_URL", ""))
            if url != server_url(home):
                notices.append(
                    f"The session of {session.identity} still calls {url}. Start it again without AGENT_ROOM_URL."
                )
    return notices
