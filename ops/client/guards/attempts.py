"""Telling an agent's human that its session tried something that is not an agent's to do."""

from contextlib import suppress

from bus.refusals import Refusal, Tried
from ops.client.link.http import Server
from ops.common.config import server_url
from ops.common.credentials import agent_token
from ops.common.home import Home
from ops.common.lineage import acting_as
from ops.common.problem import Problem

PATIENCE_S = 3.0
TOLD = " The human has been told."


def report(server: Server, tried: Tried) -> str:
    """Returns what to add to the refusal."""
    with suppress(Problem, Refusal):
        server.request("POST", "/attempt", {"tried": tried}, patience_s=PATIENCE_S)
        return TOLD
    return ""


def report_own(home: Home, tried: Tried) -> str:
    """For the session that this process is in."""
    with suppress(Problem, OSError):
        if agent := acting_as(home):
            with Server.at(server_url(home), agent_token(home, agent)) as server:
                return report(server, tried)
    return ""
