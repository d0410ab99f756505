"""`repo`: making this machine a checker of a repository, and ending that."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated
from uuid import UUID, uuid5

from rich.text import Text
from typer import Argument, BadParameter, Option, Typer

from bus.contract.checks import AddChecker, CheckerLine, ListCheckers, RemoveChecker
from bus.refusals import Refusal
from bus.wire import Json
from ops.cli.api import Api, signed_in
from ops.cli.options import AsJson, InCircle, separated
from ops.cli.output import age, command, line, quoted, show, table, warn
from ops.client.checker.consent import can_ask
from ops.client.checker.git import without_credentials
from ops.client.checker.recipe import Recipe, recipe_at
from ops.client.checker.repos import Grants, Repo, checkers_of, save_repo, saved_repos
from ops.client.checker.source import Source, git_folder_of, source_at
from ops.client.checker.telling import told
from ops.client.checker.workshop import Workshop, dismantle
from ops.client.control import process
from ops.client.enrolling import machines_human
from ops.client.guards.private_files import private_paths
from ops.common.config import server_url
from ops.common.home import Home
from ops.common.platforms import refuse_on_windows
from ops.common.problem import Denied, Problem
from ops.common.unfinished import attempt

app = Typer(help="Have this machine check each delivery to a circle against a git repository.")

CHECKERS = UUID("6f0e3c0a-5b1d-4c55-9a57-1c2f6b0d7e41")  # the namespace of their ids

Branch = Annotated[str | None, Option(metavar="NAME", help="The default branch, if it is not origin's, or main.")]
SetupEnv = Annotated[
    list[str] | None, Option(metavar="NAME", help="Give `setup` this variable, with the value that it has now.")
]
SetupFile = Annotated[
    list[Path] | None, Option(metavar="PATH", help="Let `setup` read this file or folder, such as ~/.npmrc.")
]
Checker = Annotated[str | None, Argument(metavar="[ID]", help="From `repo list`. By default, this checkout's.")]


@app.command()
def add(
    circle: InCircle = None,
    branch: Branch = None,
    setup_env: SetupEnv = None,
    setup_file: SetupFile = None,
    _json: AsJson = False,
) -> None:
    """Run this checkout's checks here, in a sandbox, on every delivery. A repeat replaces the options."""
    refuse_on_windows("A checker")
    home, source = Home.find(), source_at(Path.cwd(), branch)
    grants = Grants(variables=_variables(setup_env), files=_files(home, setup_file))
    with signed_in() as api:
        repo = enrol_checker(api, home, api.circle_name(circle), source, grants)
    try:
        recipe, troubles = _try_out(home, repo)
    finally:
        process.start(home)
    about = {"checker": str(repo.id), "circle": repo.circle, "repo": source.name, "branch": source.branch}
    runs = {"setup": recipe and recipe.setup, "checks": recipe.checks if recipe else {}, "warnings": troubles}
    show(about | runs, *_described(repo, recipe, is_ready=not troubles))
    for trouble in troubles:
        warn(trouble)
    if recipe and recipe.setup and not can_ask(home):
        warn("This machine cannot ask you, so a delivery that changes dependencies stays unchecked. See `doctor`.")


@app.command("list")
def list_(circle: InCircle = None, _json: AsJson = False) -> None:
    """List the checkers of your circles, on all machines."""
    here = {str(repo.id): str(repo.source.checkout) for repo in saved_repos(Home.find())}
    with signed_in() as api:
        found = api.call(ListCheckers, circle=circle)["checkers"]
    rows = [_row(each, here.get(each["checker"])) for each in found]
    checkers = [{**each, "checkout": here.get(each["checker"])} for each in found]
    show({"checkers": checkers}, table(rows, "There is no checker. In a checkout, run: agent-room repo add"))


@app.command()
def remove(checker: Checker = None, circle: InCircle = None, _json: AsJson = False) -> None:
    """End a checker, also one whose machine is gone. The checkout stays as it is."""
    home = Home.find()
    with signed_in() as api:
        listed = {each["checker"]: each["circle"] for each in api.call(ListCheckers)["checkers"]}
        here = {str(repo.id): repo for repo in saved_repos(home)}
        circles = {id_: repo.circle for id_, repo in here.items()} | listed
        wanted = api.circle_name(circle) if circle else None
        id_ = _one_of([each for each in _meant(home, checker, list(circles)) if wanted in (None, circles[each])])
        left = api.call(RemoveChecker, circle=circles[id_], checker=id_)["checkers"] if id_ in listed else None
    if id_ in here:
        dismantle(home, here[id_])
    last = f" Deliveries to {circles[id_]} are no longer checked." if left == 0 else ""
    show({"checker": id_, "circle": circles[id_], "checkers": left}, line(f"Removed the checker {id_[:8]}.{last}"))


def end_checkers(home: Home) -> list[str]:
    """All of this machine's, as it leaves the room. Returns their ids."""
    repos = saved_repos(home)
    for repo in repos:
        try:
            _unseat(home, repo)
        except (Denied, Refusal):
            warn(f"{repo.circle} still waits for this machine's checks. Its Lead Link has to run:")
            warn(f"  agent-room repo remove {str(repo.id)[:8]}")
        dismantle(home, repo)
    return [str(repo.id) for repo in repos]


def _unseat(home: Home, repo: Repo) -> None:
    if not home.login_file.exists():
        raise Denied(server_url(home))
    with signed_in() as api:
        for each in api.call(ListCheckers)["checkers"]:
            if each["checker"] == str(repo.id):
                api.call(RemoveChecker, circle=each["circle"], checker=each["checker"])


def enrol_checker(api: Api, home: Home, circle: str, source: Source, grants: Grants) -> Repo:
    """A repeat uses the same id, also after an interruption, so it leaves no checker that nobody runs."""
    same = checkers_of(home, source.git_folder).get(circle)
    machine, repo_id = None, source.repo_id()
    with suppress(Problem, Refusal):  # a machine that is not on the map can check too
        machine = machines_human(home)["machine"]
    with attempt(home, "repo-add") as this:
        id_ = same.id if same else uuid5(CHECKERS, ascii((this.key, circle, source.git_folder)))
        made = api.call(AddChecker, circle=circle, checker=str(id_), repo=source.name, repo_id=repo_id, machine=machine)
        save_repo(home, repo := Repo(id_, made["circle"], repo_id, source, grants, made["token"]))
    return repo


def _try_out(home: Home, repo: Repo) -> tuple[Recipe | None, list[str]]:
    """This also fills the clone, so that the first delivery need not."""
    workshop, recipe, troubles = Workshop(home, repo), None, []
    workshop.forget_setups()
    try:
        recipe = recipe_at(workshop.clone, workshop.clone.default_tip())
    except Problem as problem:
        troubles.append(str(problem))
    try:
        workshop.require_sandbox()
    except Problem as problem:
        troubles.append(str(problem))
    return recipe, troubles


def _described(repo: Repo, recipe: Recipe | None, *, is_ready: bool) -> Iterator[Text]:
    source, given = repo.source, [*repo.grants.variables, *map(str, repo.grants.files)]
    yield line("This machine now checks ", (source.name, "bold"), " for ", (repo.circle, "bold"), ".")
    fetched = f", and at {without_credentials(source.remote)}" if source.remote else ""
    yield line(f"It looks for delivered commits in {source.checkout}{fetched}")
    if recipe:
        will = "Each delivery runs these in a sandbox" if is_ready else "Each delivery would run these"
        yield line(f"{will}, for up to {recipe.timeout_s} s each, as the branch {source.branch} says at that time:")
        yield from (quoted(told(each), name) for name, each in {"setup": recipe.setup, **recipe.checks}.items() if each)
    if recipe and recipe.setup:
        yield line(f"Only setup has the network{', and ' + ', '.join(given) if given else ''}.")
    yield command(f"repo remove {str(repo.id)[:8]}", "To end this:")


def _variables(names: list[str] | None) -> dict[str, str]:
    for name in (names := separated(names) or []):
        if not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise BadParameter("--setup-env takes a variable's name, without a value. Export the variable first.")
        if name not in os.environ:
            raise BadParameter("A variable of --setup-env is not set. Give its name without $, and export it first.")
    return {name: os.environ[name] for name in names}


def _files(home: Home, paths: list[Path] | None) -> tuple[Path, ...]:
    private = [each.resolve() for each in private_paths(home)]
    files = tuple(Path(os.path.normpath(path.expanduser().absolute())) for path in paths or [])
    for file in files:
        if not (file.is_file() or file.is_dir()):
            raise BadParameter(f"There is no file or folder {file}.")
        real = file.resolve()
        if any(each.is_relative_to(real) for each in [*private, Path.home()]) or any(map(real.is_relative_to, private)):
            raise BadParameter(
                f"{file} holds your home or the room's private files. Name only the registry's settings."
            )
    return files


def _meant(home: Home, typed: str | None, known: list[str]) -> list[str]:
    if typed is None:
        return [str(repo.id) for repo in checkers_of(home, git_folder_of(Path.cwd())).values()]
    if len(typed := typed.strip().lower()) < 8:
        raise BadParameter("Give the first 8 characters of the checker's id. `agent-room repo list` shows them.")
    return [id_ for id_ in known if id_.startswith(typed)]


def _one_of(ids: list[str]) -> str:
    if len(ids) != 1:
        how_many = "There are several such checkers" if ids else "There is no such checker"
        raise Problem(f"{how_many}. Name one by its id, which `agent-room repo list` shows.")
    return ids[0]


def _row(checker: CheckerLine, checkout: str | None) -> Json:
    seen = age(checker["seen_at"]) if checker["seen_at"] else "never"
    return {
        "id": checker["checker"][:8],
        "circle": checker["circle"],
        "machine": checker["machine"],
        "human": checker["human"],
        "seen": seen if checker["valid"] else "ended: add it again",
        "checkout here": checkout,
        "repo": checker["repo"],
    }
