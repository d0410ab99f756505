"""A tenant for `demo` and `drill`, which leaves nothing behind."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from bus.contract.directory import CreateTenant, NewTenant, RemoveTenant
from ops.client.link.http import Server
from ops.common.signals import unwinding_on_signals


@contextmanager
def throwaway_tenant(owner: Server, purpose: str, admin: str) -> Iterator[NewTenant]:
    """If this process is killed, or the room is away at the end, the room deletes it by itself after a day."""
    with unwinding_on_signals():
        tenant = owner.api(CreateTenant, name=f"{purpose}-{secrets.token_hex(4)}", admin=admin, throwaway=True)
        try:
            yield tenant
        finally:
            owner.api(RemoveTenant, name=tenant["tenant"])
