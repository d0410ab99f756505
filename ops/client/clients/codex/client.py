"""Running Codex as one of the room's agents. Its hooks need the user's trust first, so the waker runs beside it."""

import asyncio
import json
import signal
import sys
import tomllib
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from pathlib import Path

from bus.wire import Json
from ops.client.clients.bridged import ENTRY, Bridged
from ops.client.clients.codex.arguments import RESUMING, Arguments
from ops.client.clients.codex.waking import CodexThread
from ops.client.clients.program import SERVER, briefing, program
from ops.client.clients.protocol import CodingClient, Sensor, client_folder, find_command
from ops.client.wake.beside import keep_to_claims, keep_waking
from ops.common.home import Home, read_text
from ops.common.sessions import Session

PACKAGE = "@openai/codex"
OPENING = "Resume in Agent Room: call room_status, and do what is waiting for you. If nothing is, end your turn."
TOOLS_WAIT_MS = 10_000
# Codex starts an MCP server with little of its own environment.
FORWARDED = (
    *("AGENT_ROOM_URL", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy"),
)


class Codex(Bridged):
    name = "codex"
    title = "Codex"
    command: str | None = "codex"
    variables: tuple[str, ...] = ("CODEX_THREAD_ID",)
    servers = "mcp_servers"

    @property
    def path(self) -> Path:
        return client_folder("CODEX_HOME", Path.home() / ".codex") / "config.toml"

    def check_launch(self, arguments: list[str]) -> None:
        find_command("codex", PACKAGE)

    def launch(self, home: Home, session: Session, arguments: list[str], environment: dict[str, str]) -> int:
        identity, codex = session.identity, find_command("codex", PACKAGE)
        session.mark_of(self.name).touch()
        settings = _server(home, identity) | _added_to(_own_settings(self.path), identity)
        # JSON's strings and lists are TOML too, as long as no character is escaped as a surrogate pair.
        overrides = [f"--config={key}={json.dumps(value, ensure_ascii=False)}" for key, value in settings.items()]
        code = asyncio.run(self._run(home, session, [codex, *overrides], arguments, environment))
        return code if code >= 0 else 128 - code  # as a shell reports a signal

    def sensor(self, warn: Callable[[str], None]) -> Sensor:
        from ops.client.clients.codex.sensing import CodexSessions  # only the sensor needs its imports

        return CodexSessions()

    async def _run(
        self, home: Home, session: Session, codex: list[str], arguments: list[str], environment: dict[str, str]
    ) -> int:
        from ops.client.clients.codex.app_server import app_server  # only the launcher needs these imports
        from ops.client.clients.codex.prompting import keep_prompting

        given, server, thread = Arguments.read(arguments), None, CodexThread(codex[0], session)
        opening = [] if given.words else [OPENING]  # `codex queue` refuses a thread that has had no turn
        async with AsyncExitStack() as stack:
            if sys.platform != "win32" and not given.local_only:
                starting = app_server([*codex, *given.settings], session.folder, environment)
                server = await stack.enter_async_context(starting)
            if not server and given.subcommand in (None, *RESUMING):
                _warn_of_no_prompts(given)
            remote: list[str] = given.remote(server.socket) if server else []
            terminal = await asyncio.create_subprocess_exec(*codex, *remote, *opening, *arguments, env=environment)
            _leave_signals_to(terminal)
            stack.enter_context(_beside(keep_waking(home, session, thread)))
            stack.enter_context(_beside(keep_to_claims(home, session, thread, at_start=not opening)))
            if server:
                stack.enter_context(_beside(keep_prompting(home, session, server)))
            code = await terminal.wait()
        if thread.trouble:  # not earlier, since the terminal was Codex's
            print(f"Agent Room could not wake this session: {thread.trouble}", file=sys.stderr)
        return code


CLIENT: CodingClient = Codex()


@contextmanager
def _beside(work: Coroutine[None, None, None]) -> Iterator[None]:
    """Not a task group, since a fault in this work must not end the user's Codex."""
    task = asyncio.create_task(work)
    try:
        yield
    finally:
        if not task.cancel():
            task.result()  # raises the fault, now that the terminal is free


def _warn_of_no_prompts(given: Arguments) -> None:
    why = f"cannot take {', '.join(given.local_only)}" if given.local_only else "did not start"
    print(f"This session's prompts will show only in this terminal: Codex's app server {why}.", file=sys.stderr)


def _leave_signals_to(codex: asyncio.subprocess.Process) -> None:
    def forward(number: int) -> None:
        with suppress(ProcessLookupError):
            codex.send_signal(number)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the terminal sends Ctrl-C to Codex as well
    if sys.platform != "win32":
        for number in (signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, forward, number)


def _server(home: Home, identity: str) -> dict[str, object]:
    entry: dict[str, object] = {
        "command": program(),
        "args": ["bridge", "--identity", identity],
        "env_vars": FORWARDED,
        "default_tools_approval_mode": "approve",  # a woken session that had to ask before each call would stall
    }
    entry |= {f"env.{name}": value for name, value in home.variable.items()}
    waiting = {"mcp_optional_startup_grace_ms": TOOLS_WAIT_MS}  # or a busy machine's first turn would lack the tools
    return {f"mcp_servers.{SERVER}.{key}": value for key, value in entry.items()} | waiting


def _added_to(own: Json, identity: str) -> dict[str, object]:
    """Codex takes no skill from its command line, so the skill's text follows the user's own instructions."""
    instructions = f"{own.get('developer_instructions', '')}\n\n{briefing(identity)}".lstrip()
    added: dict[str, object] = {"developer_instructions": instructions}
    if ENTRY in own.get("mcp_servers", {}):  # the room is installed too, so the model would get each tool twice
        added[f"mcp_servers.{ENTRY}.enabled"] = False
    return added


def _own_settings(config: Path) -> Json:
    try:
        return tomllib.loads(read_text(config))
    except (OSError, tomllib.TOMLDecodeError):  # Codex says what is wrong with its own config
        return {}
