"""A private NATS server, with JetStream."""

import json

from ops.common.home import write_private
from ops.common.problem import Problem
from ops.server.private.access import HOST, USER
from ops.server.private.programs import NATS
from ops.server.private.server import PrivateServer


class Nats(PrivateServer):
    name = "nats"
    program = NATS
    process_names = frozenset({"nats-server"})
    ready_line = "Listening for client connections"

    @property
    def url(self) -> str:
        return self._access.url("nats")

    def _launch(self) -> None:
        if not (build := next(NATS.builds(), None)):
            raise Problem(f"{NATS} is no longer installed. Run `agent-room up --install`.")
        config_file = self.folder / "nats.conf"
        config = {
            "listen": f"{HOST}:{self._access.port}",
            "authorization": {"user": USER, "password": self._access.password},
        }
        write_private(config_file, json.dumps(config, indent=2))
        self._spawn([build.path, "--name", self._tag, "--config", config_file, "--jetstream", "-sd", self.folder])
