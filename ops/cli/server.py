"""`up`, `serve` and `bench`: running a room, and measuring one."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Literal
from urllib.parse import urlsplit

from rich.text import Text
from typer import Argument, Exit, Option

from ops.cli.options import AsJson
from ops.cli.output import command, line, mode, print_json, say, show, stderr, table
from ops.common.home import Home
from ops.common.platforms import refuse_on_windows

if TYPE_CHECKING:
    from ops.bench.figure import Figure
    from ops.server.up import Ready

ELSEWHERE = "On Windows, run it in WSL 2 or with Docker Compose, and then `agent-room join` it from here."
VERDICTS = {True: ("met", "green"), False: ("MISSED", "bold red"), None: ("", "")}


def up(
    port: Annotated[int | None, Option(min=0, max=65535, metavar="N", help="0 picks a free one.")] = None,
    host: Annotated[str | None, Option(metavar="ADDRESS", help="This machine only, by default.")] = None,
    install: Annotated[bool, Option("--install", help="Install NATS and PostgreSQL if they are missing.")] = False,
    _json: AsJson = False,
) -> None:
    """Run the whole room, until Ctrl-C."""
    refuse_on_windows("The room", ELSEWHERE)
    from ops.server.settings import load_settings
    from ops.server.up import up as run

    home = Home.find()
    settings = load_settings(home, port=port, host=host)
    run(home, settings, install=install, on_ready=lambda ready: _announce(ready, home))
    say(line("The room has stopped."))


def serve(
    service: Annotated[Literal["actors", "edge", "dashboard"], Argument(metavar="actors|edge|dashboard")],
    port: Annotated[int | None, Option(min=0, max=65535, metavar="N", help="0 picks a free one.")] = None,
    host: Annotated[str | None, Option(metavar="ADDRESS", help="This machine only, by default.")] = None,
    sign_in: Annotated[bool, Option("--sign-in", help="With actors: give this CLI a new owner's token.")] = False,
    _json: AsJson = False,
) -> None:
    """Run one service on your own NATS and PostgreSQL."""
    refuse_on_windows("The room", ELSEWHERE)
    from ops.server.serve import serve as run
    from ops.server.settings import load_settings

    home = Home.find()
    settings = load_settings(home, port=port, host=host)

    def announce(url: str) -> None:
        if mode.json or settings.log_format == "json":
            print_json({"service": service, "url": url}, indent=None)
        else:
            say(line(f"Serving {service} at ", (url, "bold")))

    run(service, home, settings, sign_in=sign_in, on_ready=announce)


def bench(
    measures: Annotated[list[str] | None, Argument(metavar="MEASURE", help="All but the slow ones by default.")] = None,
    quick: Annotated[bool, Option("--quick", help="Shorter runs, rougher figures.")] = False,
    _json: AsJson = False,
) -> None:
    """Measure a throwaway room. Exits 1 if a target is missed."""
    refuse_on_windows("The bench")
    from ops.bench.run import run_bench

    figures = run_bench(measures or [], quick, lambda step: stderr.print(line((step, "dim"))))
    show({"figures": [asdict(figure) for figure in figures]}, table([_row(figure) for figure in figures]))
    if any(figure.met is False for figure in figures):
        raise Exit(1)


def _announce(ready: "Ready", home: Home) -> None:
    running = line(("The room is running", "bold green"), " at ", (ready.url, "bold"))
    show(asdict(ready), running, *_for_other_machines(ready), *_next_steps(ready, home), line("Ctrl-C stops it."))


def _for_other_machines(ready: "Ready") -> list[Text]:
    if not ready.tls:
        return []
    address = f"https://THIS-HOST:{urlsplit(ready.url).port}"
    lines = [line(f"Other machines reach it over TLS, at {address}")]
    if ready.certificate_sha256:
        lines.append(line("A browser there asks about its certificate. Accept only the one with this SHA-256:"))
        lines.append(line((f"  {ready.certificate_sha256}", "dim")))
    return lines


def _next_steps(ready: "Ready", home: Home) -> list[Text]:
    if ready.signed_in_as is None:
        return [
            line("This CLI stays signed in to another room."),
            line(f"To give that up and sign it in to this one, remove {home.url_file} and start again."),
        ]
    first = [
        command("demo", why="watch a task go from ask to merge"),
        command("init", why="in a repository: a circle, two agents and a checker for it"),
    ]
    return [
        line("You are signed in as ", (ready.signed_in_as, "bold"), f". Agents connect to {ready.url}/mcp"),
        line(),
        line("Next, in another terminal:"),
        *(first if ready.first_run else [command("team up", why="in your repository: start its agents")]),
        command("open", why="the dashboard: who waits for you"),
        line(),
    ]


def _row(figure: "Figure") -> dict[str, object]:
    value = f"{figure.value:,.0f}" if abs(figure.value) >= 100 else f"{figure.value:.3g}"
    return {
        "measure": figure.name,
        "value": f"{value} {figure.unit}",
        "target": figure.target,
        "": line(VERDICTS[figure.met]),
    }
