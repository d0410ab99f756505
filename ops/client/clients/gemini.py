"""Gemini CLI. It gets the tools, and is not woken."""

from pathlib import Path

from ops.client.clients.bridged import Bridged
from ops.client.clients.protocol import CodingClient, client_folder


class Gemini(Bridged):
    name = "gemini"
    title = "Gemini CLI"
    variables: tuple[str, ...] = ("GEMINI_CLI",)

    @property
    def path(self) -> Path:
        return client_folder("GEMINI_CLI_HOME", Path.home()) / ".gemini" / "settings.json"


CLIENT: CodingClient = Gemini()
