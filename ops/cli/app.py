"""The command tree, and how any command ends when it fails."""

import io
import os
import sys
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pkgutil import resolve_name
from typing import Annotated, Any

from typer import Context, Exit, Option, Typer
from typer.core import TyperCommand, TyperGroup

from bus.access.tokens import TOKEN, Prefix
from bus.refusals import Code, Refusal
from ops.common.problem import Denied, Problem, Unreachable

CODES = {Unreachable: Code.UNAVAILABLE, Denied: Code.FORBIDDEN}

# By heading, with where each is in this package. Only the one that runs is imported, so the program starts sooner.
COMMANDS: dict[str, dict[str, str]] = {
    "Every day": {
        "up": "server:up",
        "init": "init:init",
        "team": "team:app",
        "task": "tasks:app",
        "waiting": "waiting:waiting",
        "answer": "posts:answer",
        "allow": "prompts:allow",
        "deny": "prompts:deny",
        "open": "browser:open_",
        "digest": "digest:digest",
    },
    "Look around": {
        "demo": "demo:demo",
        "status": "login:status",
        "chat": "chat:app",
        "doctor": "doctor:doctor",
        "ping": "doctor:ping",
    },
    "Step in": {
        "post": "posts:post",
        "stop": "brakes:stop",
        "resume": "brakes:resume",
        "switches": "brakes:switches",
        "moderate": "moderate:app",
    },
    "Away from the desk": {
        "phone": "passkeys:phone",
        "passkey": "passkeys:app",
        "webhook": "webhook:webhook",
    },
    "People and machines": {
        "invite": "invites:invite",
        "machine": "machines:app",
        "join": "machines:join",
        "login": "login:login",
        "identity": "identities:app",
        "role": "roles:app",
        "circle": "circles:app",
        "tenant": "tenants:app",
    },
    "This machine": {
        "session": "sessions:session",
        "install": "install:install",
        "uninstall": "install:uninstall",
        "repo": "repos:app",
        "service": "service:app",
    },
    "Shared work": {
        "artifact": "artifacts:app",
        "reservation": "reservations:app",
        "govern": "governance:app",
        "share": "sharing:app",
    },
    "Evidence": {
        "export": "evidence:export",
        "checkpoint": "checkpoints:checkpoint",
        "verify": "verify:verify",
        "key": "checkpoints:keys",
        "witness": "witness:witness",
        "audit": "audit:audit",
    },
    "The server": {
        "backup": "backup:backup",
        "restore": "backup:restore",
        "serve": "server:serve",
        "drill": "brakes:drill",
        "bench": "server:bench",
    },
    "Run by agents": {
        "call": "agents:call",
        "bridge": "install:bridge",
        "waker": "agents:waker",
        "hook": "sessions:hook",
        "daemon": "daemon:daemon",
        "fleet-report": "fleet:fleet_report",
    },
}
# `--help` explains these, and only names the others.
EVERY_DAY = {
    "up": "Run the room, until Ctrl-C.",
    "init": "Set a repository up: two agents, and a checker that runs its tests.",
    "team": "Start the repository's agents (team up), see them (status) or end them (down).",
    "task": "Create, approve, review and land tasks.",
    "waiting": "Show what waits for you, with the command for each item.",
    "answer": "Answer an agent's question.",
    "allow": "Show an agent's permission prompt, and allow it once.",
    "deny": "Deny it.",
    "open": "See what waits for you in a browser, and decide there.",
    "digest": "Show what happened since you last looked, and what it cost.",
}


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _convert_only_given(self.get_params(ctx))
        return super().parse_args(ctx, args)


def _convert_only_given(params: list[Any]) -> None:
    """Typer imports pydantic to convert an option, even one that was left out. That takes a third of a start."""
    for param in params:
        if param.nargs == 1 and not (param.required or param.multiple or (param.callback and param.expose_value)):
            param.process_value = partial(_unless_left_out, param.process_value)


def _unless_left_out(convert: Callable[[Any, Any], Any], ctx: Any, value: Any) -> Any:
    return None if value is None else convert(ctx, value)


class _Group(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        _write_list(formatter, "Commands", {name: _first_sentence(each.help) for name, each in self.commands.items()})


def _first_sentence(help_: str | None) -> str:
    return " ".join((help_ or "").split()).partition(". ")[0].removesuffix(".") + "."


def _write_list(formatter: Any, heading: str, rows: Mapping[str, str]) -> None:
    """Each row is one whole line. The formatter's own lists are cut off at the terminal's width."""
    width = max(map(len, rows))
    with formatter.section(heading):
        for name, text in rows.items():
            formatter.write(f"  {name:<{width}}  {text}\n")


class _Root(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _convert_only_given(self.get_params(ctx))
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: Any) -> list[str]:
        return [name for commands in COMMANDS.values() for name in commands]

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        others = {heading: ", ".join(commands) for heading, commands in COMMANDS.items()}
        del others["Every day"]
        _write_list(formatter, "Every day", EVERY_DAY)
        _write_list(formatter, "When you want more (each has its own --help)", others)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # as in `| head`; typer would exit 1
            raise Exit(0) from None
        except Refusal as refusal:
            _report(**refusal.to_json())
        except Problem as problem:
            _report(next((code for kind, code in CODES.items() if isinstance(problem, kind)), "problem"), str(problem))
        except OSError as error:
            _report("problem", f"Cannot use {error.filename or 'a file'}: {error.strerror or error}. Check it.")
        raise Exit(1)


def _report(code: str, message: str, **details: object) -> None:
    from ops.cli.output import line, mode, print_json, stderr

    message = TOKEN.sub("(a token)", message)  # one that was pasted in the wrong place
    if mode.json:
        print_json({"code": code, "message": message, **details})
    else:
        first, *rest = message.split("\n")  # the rest is indented, since it may quote another program
        stderr.print(line((first, "red")), *(line((f"  {each.strip()}", "red")) for each in rest), sep="\n")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"agent-room {version('agent-room')}")
        raise Exit


def _root(
    context: Context,
    _version: Annotated[bool, Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    """Where coding agents ask, a human approves, and everything stays in a log that anyone can check.

    Start with `agent-room up`, then try `agent-room demo` in another terminal.
    """
    from ops.cli.guard import FOR_AGENTS, require_human  # `--help` and `--version` do without these
    from ops.cli.output import mode

    # Before a usage error can repeat it. An invite is made to be pasted.
    if any(TOKEN.fullmatch(word) and not word.startswith(Prefix.INVITE) for word in sys.argv):
        context.fail("A token is never an argument. `login` asks for it, or reads it from stdin.")
    if context.invoked_subcommand not in FOR_AGENTS:
        mode.json = "--json" in sys.argv  # until the command's own options are read
        require_human(sys.argv[1:3])


def build(only: Collection[str] | None = None) -> Typer:
    app = Typer(
        cls=_Root,
        callback=_root,
        no_args_is_help=True,
        context_settings={"help_option_names": ["--help", "-h"]},
        rich_markup_mode="rich" if only and sys.stdout.isatty() else None,  # rich would double the time of `--help`
        pretty_exceptions_enable=False,  # they can show local variables, and so tokens
    )
    for commands in COMMANDS.values():
        for name in [name for name in commands if only is None or name in only]:
            command = resolve_name(f"ops.cli.{commands[name]}")
            if isinstance(command, Typer):
                app.add_typer(command, name=name, cls=_Group, no_args_is_help=not command.registered_callback)
            else:
                app.command(name, cls=_Command)(command)
    return app


def _needed(first: list[str]) -> list[str] | None:
    """The commands to import, by the first argument. Completing a name, or correcting a wrong one, takes them all."""
    if first in ([], ["--help"], ["-h"], ["--version"]):
        return None if "_AGENT_ROOM_COMPLETE" in os.environ else []
    return first if any(first[0] in commands for commands in COMMANDS.values()) else None


def main() -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build(_needed(sys.argv[1:2]))(prog_name="agent-room")
    except SystemExit as end:
        return int(end.code or 0)
    return 0
