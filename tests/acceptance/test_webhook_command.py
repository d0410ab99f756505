"""`agent-room webhook`, with a real room and a receiver on this machine."""

import pytest
from anyio import to_thread

from tests.channels import receiving

pytestmark = pytest.mark.slow


async def test_a_webhooks_links_go_to_the_address_at_which_she_is_signed_in(running):
    async with receiving() as hook:
        await to_thread.run_sync(running.run, "webhook", hook.url, "--test")
        assert (await hook.json(1))["link"] == running.url.replace("127.0.0.1", "localhost")
