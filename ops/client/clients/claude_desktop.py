"""The Claude desktop app. It gets the tools, and is not woken."""

import sys
from pathlib import Path

from ops.client.clients.bridged import Bridged
from ops.client.clients.protocol import CodingClient, client_folder


class ClaudeDesktop(Bridged):
    name = "claude-desktop"
    title = "the Claude desktop app"

    @property
    def path(self) -> Path:
        return desktop_folder(sys.platform) / "claude_desktop_config.json"


def desktop_folder(platform: str) -> Path:
    user = Path.home()
    if platform == "darwin":
        return user / "Library" / "Application Support" / "Claude"
    if platform == "win32":  # an app from the store reads its own copy of the roaming folder
        packages = client_folder("LOCALAPPDATA", user / "AppData" / "Local") / "Packages"
        usual = client_folder("APPDATA", user / "AppData" / "Roaming") / "Claude"
        return min(packages.glob("Claude_*/LocalCache/Roaming/Claude"), default=usual)
    return client_folder("XDG_CONFIG_HOME", user / ".config") / "Claude"


CLIENT: CodingClient = ClaudeDesktop()
