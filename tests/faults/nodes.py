"""NATS as one node or as a cluster, whose nodes can be stopped and wiped one by one."""

import json
import re
import shutil
from urllib.request import ProxyHandler, build_opener

from ops.common.home import write_private
from ops.server.private.access import HOST, USER, Login
from ops.server.private.nats import Nats
from ops.server.private.programs import NATS

ELECTED = re.compile(r"new (stream|consumer) leader|Self is new")


class Node(Nats):
    def __init__(self, data, password, group):
        data.mkdir(mode=0o700)
        super().__init__(data)
        self.port, self.route_port, self._monitor_port = (Login.claim(data / use).port for use in ("c", "r", "m"))
        self._access = Login(port=self.port, password=password)
        self.server_name, self.group = self._tag, group
        self.peers = []

    def report(self, page):
        """One of the node's monitoring pages."""
        with build_opener(ProxyHandler({})).open(f"http://{HOST}:{self._monitor_port}/{page}", timeout=5) as answer:
            return json.load(answer)

    def clients(self):
        return [connection["name"] for connection in self.report("connz")["connections"]]

    def elections_won(self):
        return len(ELECTED.findall(self.log_file.read_text()))

    def wipe(self):
        """Delete all that JetStream has stored."""
        assert not self.running()
        if (store := self.folder / "jetstream").exists():
            shutil.rmtree(store)

    def _launch(self):
        login = {"user": USER, "password": self._access.password}
        config = {"listen": f"{HOST}:{self._access.port}", "http": f"{HOST}:{self._monitor_port}"}
        config |= {"ping_interval": "5s", "ping_max": 3}  # as in ops/deploy/nats.conf
        if self.peers:
            routes = [f"nats://{USER}:{self._access.password}@{HOST}:{peer.route_port}" for peer in self.peers]
            listen = f"{HOST}:{self.route_port}"
            config["cluster"] = {"name": "faults", "listen": listen, "routes": routes, "authorization": login}
        write_private(file := self.folder / "nats.conf", json.dumps(config | {"authorization": login}))
        options = "--name", self._tag, "-c", file, "--jetstream", "-sd", self.folder
        self._spawn([next(NATS.builds()).path, *options], group=self.group)


def nodes_in(folder, count, password, groups):
    nodes = [Node(folder / f"node-{number}", password, next(groups)) for number in range(count)]
    for node in nodes:
        node.peers = [peer for peer in nodes if peer is not node]
    return nodes
