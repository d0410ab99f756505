"""What the command line saves is what it was given, and a write that is held is no success."""

import json
import subprocess

import pytest

from tests.processes import PROGRAM

SECRET = "sk" + "_live_" + "q7Rk2ZpV9wLx4TbN8cYh3MfD"


@pytest.fixture(scope="module")
def shop(running):
    running.run("circle", "create", "shop", "--agents", "wren")
    return running


def piped(machine, *arguments, stdin=b""):
    """In bytes, since text mode would change the line ends."""
    return subprocess.run([PROGRAM, *arguments], env=machine.env, input=stdin, capture_output=True, timeout=120)


@pytest.mark.parametrize("content", [b"-a\r\n+b\r\n", b"\xef\xbb\xbfa\r\nb", b"a\r\nb\n\n"], ids=ascii)
def test_an_artifact_comes_back_byte_for_byte_from_a_file_and_from_stdin(shop, tmp_path, content):
    (file := tmp_path / "fix.patch").write_bytes(content)
    for source, stdin in ((file, b""), ("-", content)):
        assert piped(shop, "artifact", "put", "fix.patch", source, stdin=stdin).returncode == 0
        assert piped(shop, "artifact", "show", "fix.patch").stdout == content


@pytest.mark.parametrize("second", [b"\x1b[31m", b"safe\rhidden", b"caf\xe9"], ids=ascii)
def test_what_an_artifact_cannot_keep_is_refused_with_its_line(shop, second):
    done = piped(shop, "artifact", "put", "a.py", "-", stdin=b"first\r\n" + second)
    assert (done.returncode, b"line 2 " in done.stderr.lower()) == (1, True)


@pytest.mark.parametrize("command", ["post", "answer", "artifact"])
def test_a_write_that_goes_into_quarantine_says_so_and_fails(shop, command):
    ask = shop.json("call", "room_post", '{"kind": "ask", "body": "Which key?"}')["seq"]
    arguments = {"post": [], "answer": [ask], "artifact": ["put", "env"]}[command]
    done = shop.run(command, *arguments, "-", stdin=SECRET, code=1)
    assert (done.stdout, "is held in quarantine" in done.stderr, SECRET in done.stderr) == ("", True, False)
    assert shop.json(command, *arguments, "-", stdin=SECRET, code=1)["quarantined"] is True


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [("room_post", {"kind": "note", "body": SECRET}), ("room_put_artifact", {"name": "key", "content": SECRET})],
)
def test_a_call_that_goes_into_quarantine_says_so_and_fails(shop, tool, arguments):
    assert "held" in shop.json("call", tool, json.dumps(arguments), code=1)["notice"]
