"""A room that takes a connection and never answers."""

import socket
import threading
from contextlib import contextmanager

import psutil
import pytest

from bus.contract.circles import Status
from bus.contract.posts import Post
from ops.client.link.http import Server
from ops.common.problem import NoAnswer, Problem

COMMANDS = ["waiting"], ["switches"], ["post", "Hello"], ["call", "room_status"]


@contextmanager
def hanging_up():
    """The address of a server that reads the start of one request, and closes the connection."""

    def serve():
        with listener.accept()[0] as connection:
            connection.recv(1)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.parametrize(
    ("operation", "token", "in_doubt"),
    [(Status, None, False), (Post, None, True), (Post, "one that needs the challenge first", False)],
)
def test_only_a_write_that_was_sent_is_in_doubt(operation, token, in_doubt):
    with hanging_up() as url, Server.at(url, token) as server, pytest.raises(Problem) as caught:
        server.api(operation)
    assert ("Look whether" in str(caught.value), caught.type is NoAnswer) == (in_doubt, not in_doubt)


@pytest.mark.slow
def test_a_command_says_that_it_waits_for_a_frozen_room_and_gives_up_soon(machine):
    server = psutil.Process(machine.up().pid)
    machine.run("circle", "create", "shop", "--agents", "wren")
    frozen = [server, *server.children()]
    try:
        for process in frozen:
            process.suspend()
        commands = [machine.start(*each) for each in COMMANDS]
        for command in commands:
            assert "Waiting for the room" in command.stderr.readline()
            assert command.poll() is None
        said = ["".join(command.communicate(timeout=40)) for command in commands]
    finally:
        for process in frozen:
            process.resume()
    assert all("did not answer. Nothing was changed" in each for each in said), said
    assert [command.returncode for command in commands] == [1] * len(COMMANDS)
