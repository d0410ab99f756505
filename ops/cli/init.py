"""`init`: a circle, agents, `.agent-room.toml` and a checker for one repository. A repeat adds what is missing."""

import re
import shlex
import shutil
from pathlib import Path
from typing import Annotated

from rich.text import Text
from typer import Option

from bus.access.identity import fold_name
from bus.contract.circles import AssignRole, CreateCircle, ListCircles, Members
from bus.contract.directory import CreateIdentity, ListIdentities
from bus.refusals import Refusal, listing
from ops.cli.api import Api, signed_in
from ops.cli.guard import require_terminal
from ops.cli.issuing import is_half_made, receiving
from ops.cli.options import AsJson, separated
from ops.cli.output import ask, can_ask, command, line, quoted, say, show, warn
from ops.cli.repos import enrol_checker
from ops.client.checker.recipe import FILE, Recipe, parse, table_of
from ops.client.checker.repos import Grants, Repo, checkers_of
from ops.client.checker.source import Source, source_at
from ops.client.checker.workshop import Workshop
from ops.client.control import process
from ops.client.team.drafting import additions, extended, seen_recipe
from ops.client.team.roster import USUAL_CLIENT, Teammate, content_in, launchable, require_name, roster
from ops.client.users_git import UsersGit
from ops.common.credentials import token_file
from ops.common.home import Home
from ops.common.platforms import refuse_on_windows
from ops.common.problem import Problem

BIRDS = ("kolibri", "wren", "finch", "lark", "robin", "heron", "swift", "tern", "plover", "siskin", "pipit", "avocet")
TEAM_SIZE = 2  # one works, and the other can review


def init(
    circle: Annotated[str | None, Option(metavar="NAME", help="By default, the repository's name.")] = None,
    agents: Annotated[list[str] | None, Option(metavar="NAME,...", help="By default, the file's, or two.")] = None,
    check: Annotated[str | None, Option(metavar="COMMAND", help="Runs the tests, if the file names no check.")] = None,
    _json: AsJson = False,
) -> None:
    """Set this repository up: a circle, agents, .agent-room.toml and a checker. What you have already stays."""
    refuse_on_windows("Setting up a team and a checker")
    require_terminal()
    home, source = Home.find(), source_at(Path.cwd())
    checkers = checkers_of(home, source.git_folder)
    with signed_in() as api:
        circle = fold_name(circle or next(iter(checkers), None) or _name_for(source))
        own = next((each for each in api.every(ListCircles, "circles")["circles"] if each["name"] == circle), None)
        members = {each["name"] for each in api.every(Members, "members", circle=circle)["members"]} if own else set()
        # Only an admin's list of identities has the agents of colleagues.
        known = members | {each["name"] for each in api.every(ListIdentities, "identities")["identities"]}
        content = _write_file(source.checkout, [fold_name(each) for each in separated(agents) or []], known, check)
        if not own:
            _make_circle(api, circle)
        seated = _seat(api, home, circle, [each.name for each in roster(content)], known, members)
        checker, leads = checkers.get(circle), not own or "lead-link" in own["roles"]
        if leads and not checker and "checks" in table_of(content):
            checker = enrol_checker(api, home, circle, source, Grants())
    source = checker.source if checker else source
    is_committed = _is_committed(source)
    result = {"circle": circle, "agents": seated, "checker": checker and str(checker.id), "committed": is_committed}
    show(
        result | {"file": str(source.checkout / FILE)},
        line("The circle ", (circle, "bold"), f" has {listing(seated) if seated else 'no agent of this machine'}."),
        *([line(_about_checks(checker))] if leads else []),
        *([] if is_committed else _how_to_commit(source)),
        command("team up", "To start them:") if seated else command("init --agents NAME,NAME", "To add your own:"),
    )
    if checker:
        _start_checking(home, checker)


def _write_file(checkout: Path, wanted: list[str], known: set[str], check: str | None) -> bytes:
    """This comes first, so that a repeat after an interruption finds the same agents."""
    content = content_in(checkout)
    listed = [each.name for each in roster(content)]
    names = [name for name in dict.fromkeys(wanted or listed or _free_names(known)) if name not in listed]
    for name in names:
        require_name(name)
    if (has_checks := "checks" in table_of(content)) and check:
        raise Problem(f"{FILE} already names its checks, and `init` changes nothing that is there. Edit the file.")
    recipe = None if has_checks else _recipe(checkout, check)
    above, below = additions(content, recipe, [Teammate(name, _client_here()) for name in names])
    roster(whole := extended(content, above, below))
    if has_checks or recipe:
        parse(whole)
    if whole != content:
        (checkout / FILE).write_bytes(whole)
        say(line(f"{'Added this to' if content else 'Wrote'} {checkout / FILE}:"), quoted((above + below).rstrip()))
    return whole


def _free_names(known: set[str]) -> list[str]:
    if len(free := [name for name in BIRDS if name not in known]) < TEAM_SIZE:
        raise Problem("The usual names for agents are taken. Name this repository's with --agents NAME,NAME.")
    return free[:TEAM_SIZE]


def _recipe(checkout: Path, check: str | None) -> Recipe | None:
    seen = seen_recipe(checkout)
    if not (check or seen) and can_ask():
        check = ask("Which command runs this project's tests? Enter alone means that there is none:")
    return Recipe({"test": check}, seen.setup if seen else None) if check else seen


def _client_here() -> str:
    return next(filter(shutil.which, [USUAL_CLIENT, *launchable()]), USUAL_CLIENT)


def _name_for(source: Source) -> str:
    words = re.findall(r"[a-z0-9]+", source.name.rpartition("/")[2].lower())
    return "-".join(words)[:32].rstrip("-") or "project"


def _make_circle(api: Api, name: str) -> None:
    try:
        api.call(CreateCircle, name=name)
    except Refusal as refusal:
        raise Refusal(refusal.code, f"{refusal.message} You can name another circle with --circle.") from None


def _seat(api: Api, home: Home, circle: str, names: list[str], known: set[str], members: set[str]) -> list[str]:
    """Returns the agents that this machine can run."""
    seated = []
    for name in names:
        file = token_file(home, name)
        if name not in known or is_half_made(home, file):
            with receiving(api, file, CreateIdentity, name=name):
                pass
        if not file.exists():
            warn(f"{name} exists, and its token is not here, so this machine will not start it.")
            continue
        if name not in members:
            api.call(AssignRole, circle=circle, identity=name)
        seated.append(name)
    return seated


def _about_checks(checker: Repo | None) -> str:
    if checker:
        return f"This machine runs the checks of {FILE} on each delivery, in a sandbox."
    return "No test command is known, so deliveries are not checked. To add one: agent-room init --check COMMAND"


def _is_committed(source: Source) -> bool:
    git = UsersGit(source.checkout)
    return git.answer("rev-parse", f"{source.tips()[0]}:{FILE}") == git.text("hash-object", "--", FILE)


def _how_to_commit(source: Source) -> list[Text]:
    git = "git" if Path.cwd() == source.checkout else f"git -C {shlex.quote(str(source.checkout))}"
    return [
        line(f"Commit the file to {source.branch}, since checks are read from there and not from your working copy:"),
        line((f'  {git} add {FILE} && {git} commit -m "Set up Agent Room" {FILE}', "cyan")),
    ]


def _start_checking(home: Home, checker: Repo) -> None:
    process.start(home)
    try:
        Workshop(home, checker).require_sandbox()
    except Problem as problem:
        warn(str(problem))
