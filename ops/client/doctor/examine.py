"""Checking the whole way from this machine to the room and back. What could not be checked is never reported as ok."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from bus.contract.circles import Status
from bus.contract.directory import CheckReady, Readiness
from bus.contract.evidence import ListKeys
from bus.contract.fleet import Presence
from bus.contract.machines import Ping
from bus.refusals import Code, Refusal
from ops.client.doctor.check import Check
from ops.client.doctor.checkers import check_checkers
from ops.client.doctor.daemon import check_daemon
from ops.client.doctor.installs import check_installs, check_version
from ops.client.doctor.prompts import check_prompts
from ops.client.enrolling import left_behind
from ops.client.link.http import Server
from ops.client.renames import follow_renames
from ops.common.config import server_url
from ops.common.credentials import SENSOR_FIX, agent_token, human_token, saved_identities, sensor_token, token_file
from ops.common.home import Home
from ops.common.lineage import acting_as, require_own
from ops.common.preferences import preferences
from ops.common.problem import Denied, Problem, Untrusted

CLOCK_TOLERANCE_S = 30


@dataclass(frozen=True, slots=True)
class PingReport:
    checks: list[Check]
    presence: Presence | None = None  # unknown without a valid token


def ping(home: Home, identity: str) -> PingReport:
    """With the agent's own token if this machine has it, since that is what its sessions use; else as the human."""
    require_own(home, token_file(home, identity).name)
    url, own = server_url(home), token_file(home, identity).exists() or not home.login_file.exists()
    own |= acting_as(home) is not None  # an agent's session never uses the human's token
    try:
        with Server.at(url, agent_token(home, identity) if own else human_token(home)) as server:
            answer = server.call(Ping, "/ping", {}) if own else server.api(Ping, identity=identity)
    except Denied:
        if not own:
            raise
        refused = Check("token", False, f"the room refuses {token_file(home, identity)}", _fix("token", identity))
        return PingReport([refused, *(Check(leg, None, "not checked without a token") for leg in ("circle", "waker"))])
    name, saved_as = answer["identity"], token_file(home, identity).name
    if own and name != saved_as and name not in follow_renames(home, [saved_as]):
        raise Problem(f"{token_file(home, identity)} holds the token of {name}. Rename the file.")
    checks = [Check(**leg, fix="" if leg["ok"] else _fix(leg["check"], answer["identity"])) for leg in answer["checks"]]
    if answer["stopped"]:
        checks[0] = replace(checks[0], fix=_fix("switch", identity))
    return PingReport(checks, answer["presence"])


def examine(home: Home, identities: list[str]) -> Iterator[Check]:
    server = _server(home)
    yield from server
    if server[0].ok:
        if home.login_file.exists() and acting_as(home) is None:
            yield from _login(home)
        yield (sensor := _sensor(home))
        if sensor.ok:
            yield check_prompts(home)
        if acting_as(home) is None:
            yield from (Check("name", None, said) for said in follow_renames(home, saved_identities(home)).values())
        for identity in identities or ([agent] if (agent := acting_as(home)) else saved_identities(home)):
            yield from (replace(check, check=f"{check.check} {identity}") for check in _agent(home, identity))
    else:
        yield Check("agents", None, "tokens, roles and wakers were not checked: news may be waiting")
    if not (identities or saved_identities(home)):
        yield Check("agents", None, "this machine has no agent's token", "agent-room identity create NAME, or join")
    yield from (Check("session", False, notice) for notice in left_behind(home))
    yield from check_daemon(home)
    yield from check_checkers(home) if acting_as(home) is None else ()
    yield from check_installs(home)
    yield from check_version()
    if home.off_file.exists():
        yield Check("waking", False, "switched off on this machine", f"remove {home.off_file}")


def _server(home: Home) -> list[Check]:
    started = time.perf_counter()
    try:
        with Server.at(url := server_url(home), None) as server:
            ready = server.call(CheckReady, "/readyz")
    except Problem as problem:
        return [
            Check("server", False, "not trusted" if isinstance(problem, Untrusted) else "unreachable", str(problem))
        ]
    except Refusal as refusal:
        if refusal.details.get("disk_full"):
            return [Check("server", False, "its disk is full", "free 60 MB on it; the room then goes on by itself")]
        return [Check("server", False, f"reachable, but not ready. {refusal.message}", "read the server's log")]
    checks = [Check("server", True, f"{url} is ready", ms=round((time.perf_counter() - started) * 1000, 1))]
    return [*checks, _clock(ready)]


def _clock(ready: Readiness) -> Check:
    ahead_s = (datetime.now(UTC) - datetime.fromisoformat(ready["now"])).total_seconds()
    if abs(ahead_s) <= CLOCK_TOLERANCE_S:
        return Check("clock", True, f"within {max(abs(ahead_s), 1):.0f} s of the server's")
    says = f"{abs(ahead_s):.0f} s {'ahead of' if ahead_s > 0 else 'behind'} the server's, so agents misread expiries"
    return Check("clock", False, says, "turn on time synchronisation (NTP) on both machines")


def _login(home: Home) -> Iterator[Check]:
    try:
        with Server.at(server_url(home), human_token(home)) as server:
            yield Check("login", True, f"signed in as {server.api(Status)['name']}")
            yield _signing_key(server)
    except (Problem, Refusal) as failure:
        yield Check("login", False, str(failure), "have an admin run `agent-room invite YOUR-NAME`, and paste its line")


def _signing_key(server: Server) -> Check:
    try:
        server.api(ListKeys)
    except Refusal as refusal:
        return Check("signing key", False, refusal.message)
    return Check("signing key", True, "the server can sign its logs")


def _sensor(home: Home) -> Check:
    """A real report would replace the sensor's. An empty body is turned down, but only after its token has passed."""
    if not home.sensor_file.exists():
        return Check("sensor", None, "no token, so this machine is not on the map", SENSOR_FIX)
    try:
        preferences(home)
        with Server.at(server_url(home), sensor_token(home)) as server:
            server.request("POST", "/fleet", {})
    except Denied:
        return Check("sensor", False, f"the room refuses {home.sensor_file}", SENSOR_FIX)
    except Problem as problem:
        return Check("sensor", False, str(problem))
    except Refusal as refusal:
        if refusal.code != Code.INVALID:
            return Check("sensor", False, refusal.message)
    return Check("sensor", True, "the room accepts this machine's token")


def _agent(home: Home, identity: str) -> list[Check]:
    """A waker runs only while its session does, so its absence is worth a word but is no fault."""
    try:
        checks = ping(home, identity).checks
    except (Problem, Refusal) as failure:
        return [Check("token", False, str(failure))]
    return [replace(check, ok=None) if check.check == "waker" and not check.ok else check for check in checks]


def _fix(leg: str, identity: str) -> str:
    return {
        "token": f"its human issues a new one: agent-room machine invite LABEL --identity {identity}",
        "switch": "a human resumes it; `agent-room switches` shows which switch is on",
        "circle": f"agent-room role assign {identity} --circle CIRCLE",
        "waker": f"agent-room session {identity}; if one runs, its waker is back when its turn ends",
    }[leg]
