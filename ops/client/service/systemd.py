"""A systemd user unit."""

import getpass
import os
from pathlib import Path
from typing import ClassVar

from ops.client.service.manager import RESTART_S, STOP_S, require, succeeds
from ops.common.problem import Problem

SYSTEMCTL = ("systemctl", "--user")
# The colon turns off the expansion of variables. With `mixed`, only the room gets SIGTERM, and it ends its own servers.
# By default systemd stops the whole service when the kernel kills one of its processes for memory, such as a check.
UNIT = """\
[Unit]
Description=Agent Room ({name})
StartLimitIntervalSec=0

[Service]
ExecStart=:{command}
Restart=always
RestartSec={restart_s}
KillMode=mixed
OOMPolicy=continue
TimeoutStopSec={stop_s}
SyslogIdentifier={name}

[Install]
WantedBy=default.target
"""


class Systemd:
    keeps_logs: ClassVar[bool] = True

    def file(self, name: str) -> Path:
        """An XDG_CONFIG_HOME of the shell is usually unknown to systemd, so it is not used."""
        return Path.home() / ".config/systemd/user" / f"{name}.service"

    def definition(self, name: str, command: list[str]) -> bytes:
        quoted = " ".join(map(_quoted, command))
        return UNIT.format(name=name, command=quoted, restart_s=RESTART_S, stop_s=STOP_S).encode()

    def start(self, name: str) -> None:
        try:
            require(*SYSTEMCTL, "daemon-reload")
        except Problem as problem:
            raise Problem(
                f"{problem} A service needs your own systemd, which a container, `su` or `sudo` usually lacks. "
                "Log in directly, or run `agent-room up` or `agent-room daemon` under another supervisor."
            ) from None
        require(*SYSTEMCTL, "enable", "--now", str(self.file(name)))

    def stop(self, name: str) -> None:
        require(*SYSTEMCTL, "disable", "--now", self.file(name).name)

    def outlast_logins(self) -> str:
        if succeeds("loginctl", "--no-ask-password", "enable-linger"):
            return "Lingering is on for your user, so this starts at boot and runs while you are logged out."
        return (
            f"This runs only while you are logged in. To change that: sudo loginctl enable-linger {getpass.getuser()}"
        )


def _quoted(word: str) -> str:
    plain = (
        chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\' else f"\\x{byte:02x}" for byte in os.fsencode(word)
    )
    return '"' + "".join(plain).replace("%", "%%") + '"'
