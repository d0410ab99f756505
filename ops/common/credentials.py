"""The token files on this machine. No message here shows what one holds."""

from contextlib import suppress
from pathlib import Path

from bus.access.identity import NAME, fold_name
from bus.access.tokens import TOKEN
from bus.refusals import nearest
from bus.system import files
from ops.common.home import Home, read_text
from ops.common.lineage import require_human, require_own
from ops.common.problem import Problem

SENSOR_FIX = "agent-room machine add LABEL on this machine, or join with an invite"


def token_file(home: Home, identity: str) -> Path:
    if not NAME.fullmatch(name := fold_name(identity)):
        raise Problem("An identity's name has up to 32 letters a-z, digits and hyphens.")
    return home.tokens / name


def saved_identities(home: Home) -> list[str]:
    return sorted(file.name for file in home.tokens.glob("*") if NAME.fullmatch(file.name))


def agent_token(home: Home, identity: str) -> str:
    require_own(home, (file := token_file(home, identity)).name)
    if not file.is_file():
        known = saved_identities(home)
        hint = f"{nearest(file.name, known)} Or make it" if known else "Make it"
        raise Problem(f"There is no token at {file}. {hint}: agent-room identity create {file.name} --circle CIRCLE")
    return _read(file)


def human_token(home: Home) -> str:
    require_human(home)
    if not home.login_file.is_file():
        raise Problem("You are not signed in. Start a room with `agent-room up`, or paste the line of an invite.")
    return _read(home.login_file)


def sensor_token(home: Home) -> str:
    if not home.sensor_file.is_file():
        raise Problem(f"There is no sensor token at {home.sensor_file}. To get one: {SENSOR_FIX}")
    return _read(home.sensor_file)


def held_tokens(home: Home) -> list[str]:
    """A few of those here, by which a room can be asked whether this home is one of its own."""
    held = []
    for file in [home.login_file, home.sensor_file, *(home.tokens / name for name in saved_identities(home)[:3])]:
        with suppress(Problem, OSError):
            held.append(_read(file))
    return held


def save_token(home: Home, file: Path, token: str) -> None:
    home.config.mkdir(mode=0o700, parents=True, exist_ok=True)
    files.keep_from_git(home.config, "\n".join(f"/{path.name}" for path in home.secrets))
    files.save(file, f"{token}\n".encode())


def save_agent_token(home: Home, identity: str, token: str) -> Path:
    save_token(home, file := token_file(home, identity), token)
    return file


def remember_room(home: Home, url: str, certificate: str | None = None) -> None:
    if certificate:
        files.save(home.certificate_file, certificate.encode())
    elif url.startswith("https:"):  # a pin stays while plain loopback is in use, and is ignored there
        home.certificate_file.unlink(missing_ok=True)
    files.save(home.url_file, f"{url}\n".encode())


def sign_in(home: Home, url: str, token: str) -> None:
    remember_room(home, url)
    save_token(home, home.login_file, token)


def _read(file: Path) -> str:
    if not TOKEN.fullmatch(token := read_text(file).strip()):
        raise Problem(f"{file} does not hold a token. It should have one line, which starts with nyx_, and no more.")
    return token
