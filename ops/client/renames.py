"""Following a rename or a removal of an agent. A token file is named after its agent, so it has to move or go."""

from contextlib import suppress

from bus.contract.guardrails import Standing
from bus.refusals import Refusal, listing
from ops.client.clients.known import known_clients
from ops.client.link.http import Server
from ops.common.config import server_url
from ops.common.credentials import agent_token, save_agent_token, token_file
from ops.common.home import Home
from ops.common.lineage import Overstep
from ops.common.problem import Denied, Problem, Stranger
from ops.common.sessions import live_sessions


def follow_renames(home: Home, saved: list[str]) -> dict[str, str]:
    """Ask the room what these agents are called now. Returns what was done, by new name."""
    done = {}
    for old in saved:
        with suppress(Problem, Refusal):
            new, *former = _names(home, old)
            if old in former:
                done[new] = _move(home, old, new)
    return done


def _move(home: Home, old: str, new: str) -> str:
    """A running session or an install reads the old file, so that stays as long as one does."""
    discard_ended_token(home, new)
    if not (file := token_file(home, new)).exists():
        save_agent_token(home, new, agent_token(home, old))
    elif _names(home, new)[0] != new:
        return f"{old} is now called {new}, but {file} holds another agent's token. Rename the files by hand."
    if users := _users_of(home, old):
        return f"{old} is now called {new}. {listing(users)} can go on as {old}; start or install it again as {new}."
    token_file(home, old).unlink()
    return f"{old} is now called {new}, and its token is in {file}"


def _users_of(home: Home, identity: str) -> list[str]:
    users = ["Its running session"] * any(session.identity == identity for session in live_sessions(home))
    for client in known_clients().values():
        with suppress(Problem, OSError):
            users += [client.title] * (client.check(home) == identity)
    return users


def discard_ended_token(home: Home, identity: str) -> None:
    """So that the name can be used again on this machine."""
    if (file := token_file(home, identity)).is_file() and _has_ended(home, identity):
        file.unlink()


def _has_ended(home: Home, identity: str) -> bool:
    try:
        _names(home, identity)
    except (Problem, Refusal) as failure:
        return isinstance(failure, Denied) and not isinstance(failure, Stranger | Overstep)
    return False


def _names(home: Home, identity: str) -> list[str]:
    """What the agent with this token file is called, then its earlier names."""
    with Server.at(server_url(home), agent_token(home, identity)) as server:
        return server.call(Standing, "/standing").get("names", [identity])
