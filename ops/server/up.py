"""`agent-room up`: the whole room, with private servers unless you bring your own."""

import gc
import getpass
import logging
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import anyio

from actors.directory.service import Directory
from bus.access.identity import NAME, RESERVED_NAMES, Principal, fold_name
from ops.common.credentials import held_tokens, human_token, remember_room, save_token, sensor_token
from ops.common.home import Home, read_text
from ops.common.problem import Problem
from ops.server.doors_process import doors_process
from ops.server.hosting import actor_host
from ops.server.logs import start_logging
from ops.server.open_files import raise_limit
from ops.server.own_human import accept_if_signed_in
from ops.server.private import Servers, private_servers
from ops.server.private.server import PrivateServer
from ops.server.settings import Settings, revealed
from ops.server.tls import Tls, own_files
from ops.server.web import GC_ROUNDS, GC_THRESHOLD, is_local, listening, url_of

log = logging.getLogger(__name__)

OWN_MACHINE = "server"  # until a human renames it; a host name is never sent
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True, slots=True)
class Ready:
    url: str
    first_run: bool
    signed_in_as: str | None  # None if this home belongs to another room, which is left as it is
    tls: bool = False
    certificate_sha256: str | None = None  # of the room's own certificate


def up(home: Home, settings: Settings, *, install: bool, on_ready: Callable[[Ready], None]) -> None:
    """Run until Ctrl-C or SIGTERM."""
    gc.set_threshold(GC_THRESHOLD, *GC_ROUNDS)
    start_logging(settings.log_level, settings.log_format)
    raise_limit()
    _keep_tokens_private(home)
    for stop in STOP_SIGNALS:  # also while the servers start, so that none is left behind
        signal.signal(stop, signal.default_int_handler)
    nats_url, database_url = revealed(settings.nats_url), revealed(settings.database_url)
    with (
        private_servers(home.data, nats=not nats_url, postgres=not database_url, install=install) as own,
        listening(settings.host, settings.port) as listeners,
    ):
        urls = nats_url or own.nats_url or "", database_url or own.database_url or ""
        anyio.run(_serve, home, settings, urls, listeners, own, on_ready, backend_options={"use_uvloop": True})
        for stop in STOP_SIGNALS:  # an impatient second Ctrl-C must not cut PostgreSQL's shutdown short
            signal.signal(stop, signal.SIG_IGN)


def _keep_tokens_private(home: Home) -> None:
    """A copy of the home may have lost its modes."""
    for path in home.secrets:
        with suppress(OSError):  # it is not there, or on a read-only mount
            path.chmod(path.stat().st_mode & 0o700)


async def _serve(
    home: Home,
    settings: Settings,
    urls: tuple[str, str],
    listeners: list[socket.socket],
    own: Servers,
    on_ready: Callable[[Ready], None],
) -> None:
    nats_url, database_url = urls
    tls_files = settings.tls_files or (None if all(map(is_local, listeners)) else own_files(home.data))
    tls = Tls(tls_files) if tls_files else None  # here too, so that a wrong file is named before anything starts
    with anyio.open_signal_receiver(*STOP_SIGNALS) as signals:
        async with (
            actor_host(nats_url, database_url, settings, home, own.postgres.folder if own.postgres else None) as host,
            doors_process(nats_url, listeners, settings, tls_files),
        ):
            url, token = url_of(listeners[0]), await host.directory.found_server(settings.owner or login_name())
            human = await _sign_in(home, host.directory, url, token)
            await accept_if_signed_in(home, host, _saved(human_token, home), _saved(sensor_token, home))
            fingerprint = tls.fingerprint if tls and tls.own_certificate else None
            on_ready(Ready(url, token is not None, human.name if human else None, tls is not None, fingerprint))
            async with anyio.create_task_group() as tasks:
                for server in filter(None, (own.nats, own.postgres)):
                    tasks.start_soon(_keep_running, server)
                await anext(signals)
                tasks.cancel_scope.cancel()


async def _sign_in(home: Home, directory: Directory, url: str, founders_token: str | None) -> Principal | None:
    """Sign this CLI in, unless the home belongs to a room elsewhere. `login` is written last, so a run that was
    interrupted does all of this again."""
    if (held := held_tokens(home)) and home.url_file.exists() and read_text(home.url_file).strip() != url:
        issued_here = [await directory.issued(token) for token in held]
        if not any(issued_here):
            return None
    remember_room(home, url)
    if human := await directory.holder_of(_saved(human_token, home)):
        return human
    if not await directory.holder_of(_saved(sensor_token, home)):
        save_token(home, home.sensor_file, await directory.enrol_own_machine(OWN_MACHINE))
    save_token(home, home.login_file, token := founders_token or await directory.sign_in_owner())
    return await directory.holder_of(token)


def _saved(token_of: Callable[[Home], str], home: Home) -> str:
    try:
        return token_of(home)
    except Problem:
        return ""


async def _keep_running(server: PrivateServer) -> None:
    while True:
        await anyio.sleep(1)
        if not server.running():
            log.error("A private server has stopped; starting it again. Its log: %s", server.log_file)
            try:
                await anyio.to_thread.run_sync(server.start)
            except Problem as problem:
                log.error("%s", problem)


def login_name() -> str:
    name = fold_name(getpass.getuser()).replace("_", "-").replace(".", "-")
    return name if NAME.fullmatch(name) and name not in RESERVED_NAMES | {"root"} else "owner"
