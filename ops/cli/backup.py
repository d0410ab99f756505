"""`backup` and `restore`: a whole server in one file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from bus.system import files
from bus.text.policy_words import counted
from bus.wire import Json
from ops.cli.evidence import writing
from ops.cli.options import AsJson
from ops.cli.output import command, line, local_time, show, stderr, warn
from ops.client.checkout import git_would_track
from ops.common.home import Home
from ops.common.platforms import refuse_on_windows
from ops.common.problem import Problem
from ops.common.signals import unwinding_on_signals

if TYPE_CHECKING:
    from ops.server.backup_file import Manifest


def backup(
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="Or a folder. By default, `backups` in the room's data folder.")
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="The same as FILE.")] = None,
    _json: AsJson = False,
) -> None:
    """Save the whole server, with its signing key, while it runs or not. On the server's machine."""
    refuse_on_windows("A backup", "Run this on the room's own machine.")
    from ops.server.backup import back_up
    from ops.server.settings import load_settings

    if file and output:
        raise BadParameter("Give FILE or -o, not both.")
    settings = load_settings(home := Home.find())
    path = _target(file or output or _own_folder(home))
    with _working() as progress, writing(path) as draft:
        manifest = back_up(home, settings, draft, progress)
    saved = _summary(path, manifest)
    show(
        saved,
        line(("Backed up", "bold green"), f" {_extent(saved)} to {path} ({saved['size_bytes'] / 1e6:,.2f} MB)"),
        line("It holds the signing key and all that anyone wrote. Keep it private, and copy it to another machine."),
    )


def restore(
    file: Annotated[Path, Argument(metavar="FILE", help="What `backup` wrote.")],
    install: Annotated[bool, Option("--install", help="Install PostgreSQL if it is missing.")] = False,
    _json: AsJson = False,
) -> None:
    """Put a backup into an empty home or database. The room then comes up with its agents stopped."""
    refuse_on_windows("A restore")
    from ops.server.restore import restore as run
    from ops.server.settings import load_settings

    home = Home.find()
    with _working() as progress:
        restored = run(home, load_settings(home), file, progress, install=install)
    if restored.left_out:
        warn(f"These tables are not the room's, and stay in the backup: {', '.join(restored.left_out)}")
    saved = _summary(file, restored.manifest)
    show(
        saved | {"stopped": True, "left_out": restored.left_out},
        line(("Restored", "bold green"), f" {_extent(saved)}, as of {local_time(saved['made_at'])}."),
        line("What was revoked since then is not known, so all humans are signed out and all agents stopped. Next:"),
        command("up", why="start the room; it signs you in"),
        command("resume server", why="choose from a list which agents come back"),
        command("invite NAME", why="for each human, to paste on their machine"),
        command("identity rotate NAME@TENANT", why="for another tenant's admin"),
    )


def _own_folder(home: Home) -> Path:
    home.data.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder := home.data / "backups").mkdir(mode=0o700, exist_ok=True)
    files.keep_from_git(folder)
    return folder


def _target(given: Path) -> Path:
    from ops.server.backup_file import is_backup

    if given.is_dir():
        given /= f"agent-room-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.zip"
    if str(given) in ("-", "/dev/stdout") or (given.exists() and not given.is_file()):
        raise BadParameter("A backup is written to a file, not to a pipe or a device.")
    if given.exists() and given.stat().st_size and not is_backup(given):
        raise Problem(f"{given} exists and is not a backup, so it was left alone. Choose another name.")
    if git_would_track(given):
        raise Problem(
            f"No backup was made: git would track {given}, and a backup holds the signing key. Choose a place outside "
            "the checkout or one that git ignores, or give no name."
        )
    return given


def _summary(path: Path, manifest: "Manifest") -> Json:
    counts = {name: manifest.tables[name].rows for name in ("circles", "entries")}
    about = manifest.model_dump(mode="json", exclude={"tables", "sequences"})
    return {"file": str(path), "size_bytes": path.stat().st_size} | about | counts


def _extent(saved: Json) -> str:
    return f"{saved['entries']:,} entries of {counted(saved['circles'], 'circle')}"


@contextmanager
def _working() -> Iterator[Callable[[str, int, int], None]]:
    """Draws a bar for each step on a terminal. Any signal to stop unwinds, so that no draft or server is left."""
    from rich.progress import Progress, TaskID, TimeElapsedColumn

    columns = *Progress.get_default_columns()[:-1], TimeElapsedColumn()
    steps: dict[str, TaskID] = {}
    with (
        unwinding_on_signals(),
        Progress(*columns, console=stderr, transient=True, disable=not stderr.file.isatty()) as bars,
    ):

        def advance(step: str, done: int, total: int) -> None:
            if step not in steps:
                steps[step] = bars.add_task(step, total=total or None)
            bars.advance(steps[step], done)

        yield advance
