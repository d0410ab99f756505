"""Two hosts in network namespaces of their own, joined by one link, and a relay that records all that passes.

Run as a module, this is the relay: PORT TARGET_PORT LOG.
"""

import asyncio
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from tests.waiting import until

SERVER, LAPTOP = "10.203.0.1", "10.203.0.2"
IP = shutil.which("ip", path=f"{os.environ.get('PATH')}:/usr/sbin:/sbin")


class Host:
    def __init__(self, stack):
        self._stack = stack
        self.pid = self._keep(["unshare", "--net", "sh", "-c", "echo; exec cat"]).pid
        self.prefix = ("nsenter", f"--net=/proc/{self.pid}/ns/net")
        self.run(IP, "link", "set", "lo", "up")

    def run(self, *command):
        return subprocess.run([*self.prefix, *command], check=True, capture_output=True, text=True).stdout

    def relay(self, port, target_port, log):
        self._keep([*self.prefix, sys.executable, "-m", "tests.network", str(port), str(target_port), str(log)])
        until(log.exists)

    def _keep(self, command):
        """Until the test ends. It prints a line when it is ready."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = self._stack.enter_context(subprocess.Popen(command, cwd=Path(__file__).parents[1], **pipes))
        self._stack.callback(process.kill)
        assert process.stdout.readline()
        return process


@contextmanager
def two_hosts():
    if sys.platform != "linux" or os.geteuid() != 0:
        pytest.skip("Network namespaces need root on Linux")
    with ExitStack() as stack:
        server, laptop = Host(stack), Host(stack)
        server.run(IP, "link", "add", "wire", "type", "veth", "peer", "name", "wire", "netns", str(laptop.pid))
        for host, address in ((server, SERVER), (laptop, LAPTOP)):
            host.run(IP, "address", "add", f"{address}/24", "dev", "wire")
            host.run(IP, "link", "set", "wire", "up")
        yield server, laptop


async def _relay(port, target_port, log):
    async def pump(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                log.write(data)
                writer.write(data)
        writer.close()

    async def connect(reader, writer):
        try:
            onward = await asyncio.open_connection(SERVER, target_port)
        except OSError:
            writer.close()
        else:
            await asyncio.gather(pump(reader, onward[1]), pump(onward[0], writer))

    server = await asyncio.start_server(connect, SERVER, port)
    print(flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    with Path(sys.argv[3]).open("wb", buffering=0) as recording:
        asyncio.run(_relay(int(sys.argv[1]), int(sys.argv[2]), recording))
