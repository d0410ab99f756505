import pytest

from actors.rules.model.allowances import Quotas
from tests.browser import chromium, desk  # noqa: F401 - fixtures
from tests.processes import Machine
from tests.room import open_room
from tests.servers import running_servers


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio", {"use_uvloop": True}


@pytest.fixture(scope="session")
def servers():
    with running_servers() as running:
        yield running


@pytest.fixture
def quotas():
    """Out of reach, with every check running. A test or a module overrides this to meet them."""
    return Quotas.out_of_reach()


@pytest.fixture
async def room(servers, quotas):
    """Every service in this process, on real servers and a fresh database, with a clock that the test can move."""
    async with open_room(servers, quotas) as opened:
        yield opened
        await opened.verify_every_chain()


@pytest.fixture
async def team(room):
    return await room.team()


@pytest.fixture
def machine(tmp_path):
    """A home of its own, for running the real program. What a test starts on it ends with the test."""
    with Machine(tmp_path / "home") as fresh:
        yield fresh


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """A machine on which `agent-room up` runs for a whole module."""
    with Machine(tmp_path_factory.mktemp("running") / "home") as shared:
        shared.up()
        yield shared
