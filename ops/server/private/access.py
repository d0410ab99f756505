"""A private server's port and password, which are kept from one run to the next."""

import secrets
import socket
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field, ValidationError

from ops.common.home import write_private
from ops.common.problem import Problem

HOST = "127.0.0.1"
USER = "agent_room"
# Below the range that kernels give to outgoing connections, one of which could take a port while its server restarts.
PORTS = range(20_000, 32_000)
PORT_ATTEMPTS = 100


class Login(BaseModel, frozen=True):
    port: int = Field(gt=0, lt=2**16)
    password: str = Field(pattern=r"^[0-9a-f]{32,}$", repr=False)

    @classmethod
    def claim(cls, file: Path) -> Self:
        """What the file holds, with another port if that one is now taken. Made up on first use."""
        if file.exists():
            last = cls.read(file)
            access = last if _is_free(last.port) else cls(port=_free_port(), password=last.password)
        else:
            access = cls(port=_free_port(), password=secrets.token_hex(24))
        write_private(file, access.model_dump_json())
        return access

    @classmethod
    def read(cls, file: Path) -> Self:
        try:
            return cls.model_validate_json(file.read_bytes())
        except ValidationError:
            raise Problem(f"{file} is damaged. It holds a server's password: restore it from a backup.") from None

    def url(self, scheme: str) -> str:
        return f"{scheme}://{USER}:{self.password}@{HOST}:{self.port}"


def _free_port() -> int:
    for _ in range(PORT_ATTEMPTS):
        if _is_free(port := secrets.choice(PORTS)):
            return port
    raise Problem(f"Found no free port from {PORTS[0]} to {PORTS[-1]} on {HOST}. Check that loopback is up.")


def _is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True
