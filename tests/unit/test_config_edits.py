"""An entry goes into another program's config and out again, and the text around it stays."""

import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ops.client.config_files import jsonc, toml

ENTRY = {"command": "C:\\Zoë's tools\\agent-room.exe", "args": ["bridge"], "env": {"A": "http://b/*"}}
PLACE = ("servers", "agent-room")
GAPS = st.sampled_from(["", " ", "\n  ", ' // a, "b": }\n', " /* c, } */ "])


@given(st.permutations(["agent-room", "x", "y"]), st.integers(0, 3), st.data())
def test_json_keeps_other_members_and_every_comment(names, count, data):
    servers = dict.fromkeys(names[:count], "// {,")
    members = " , ".join(f'"{name}":"//\\u0020{{,"' for name in servers)
    text = "".join(data.draw(GAPS) + token for token in f'{{ "servers" : {{ {members} }} , "z":1 }}'.split())
    added = jsonc.put(text, PLACE, ENTRY)
    removed = jsonc.remove(added, PLACE)
    assert jsonc.loads(added) == {"servers": servers | {"agent-room": ENTRY}, "z": 1}
    servers.pop("agent-room", None)
    assert jsonc.loads(removed) == {"servers": servers, "z": 1}
    assert [removed.count(comment) for comment in ("// a", "/* c")] == [text.count("// a"), text.count("/* c")]


@pytest.mark.parametrize("indent", [2, 4, "\t"])
@pytest.mark.parametrize("servers", [{}, {"x": {"command": "x"}}])
def test_json_keeps_its_layout(servers, indent):
    def written(servers):
        return json.dumps({"servers": servers, "z": 1}, indent=indent, ensure_ascii=False)

    assert jsonc.put(written(servers), PLACE, ENTRY) == written(servers | {"agent-room": ENTRY})
    assert jsonc.remove(written(servers | {"agent-room": ENTRY}), PLACE) == written(servers)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# only this",
        'servers = { x = { command = "x" } }  # inline\n',
        'servers.x.command = "x"\n',
        '[servers]\nx = { command = "x" }\n\n# about z\n[z]\n',
        '[servers.x]\n[z]\n# about y\n[servers.y]\ncommand = "y"\n# the end\n',
        '[servers.agent-room]\ncommand = "old"\n\n# about z\n[z]\n',
        '[servers."agent-room"]\ncommand = "old"\n[servers.agent-room.env]\nB = "c"\n\n# about x\n[servers.x]\n',
    ],
)
def test_toml_keeps_other_tables_and_every_comment(text):
    before = tomllib.loads(text)
    others = {name: server for name, server in before.get("servers", {}).items() if name != "agent-room"}
    added = toml.put(text, PLACE, ENTRY)
    removed = toml.remove(added, PLACE)
    assert tomllib.loads(added) == before | {"servers": others | {"agent-room": ENTRY}}
    assert {"servers": {}} | tomllib.loads(removed) == before | {"servers": others}
    assert removed.count("#") == text.count("#")
