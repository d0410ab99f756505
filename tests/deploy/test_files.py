"""What docker-compose.yml and ops/deploy/ say, checked with the tools that read them."""

import json
import re
import subprocess

import pytest

from bus import limits
from dashboard.app import dashboard_routes
from mcp_edge.app import edge_routes
from ops.server.private import postgres
from ops.server.settings import Settings
from tests.deploy.rig import DEPLOY, ROOT, compose_config, tool

PASSWORDS = {"NATS_PASSWORD": "for-nats", "POSTGRES_PASSWORD": "for-postgres"}
ALERTS = (DEPLOY / "alerts.yml").read_text()


@pytest.mark.parametrize("missing", PASSWORDS)
def test_compose_has_no_default_password(tmp_path, missing):
    done = compose_config(tmp_path, **PASSWORDS | {missing: ""})
    assert done.returncode
    assert f"Set {missing} in .env" in done.stderr


def test_compose_publishes_only_the_proxy_and_keeps_the_database_from_the_doors(tmp_path):
    assert "prometheus" not in json.loads(compose_config(tmp_path, **PASSWORDS).stdout)["services"]
    services = json.loads(compose_config(tmp_path, "--profile", "metrics", **PASSWORDS).stdout)["services"]
    published = {name: port.get("host_ip") for name, each in services.items() for port in each.get("ports", ())}
    assert published == {"proxy": None, "prometheus": "127.0.0.1"}
    with_database = {"postgres", "actors-1", "actors-2"}
    assert {name for name, each in services.items() if "for-postgres" in json.dumps(each)} == with_database
    assert {name for name, each in services.items() if "store" in each["networks"]} == with_database
    quiet = ("log_min_messages", "log_min_error_statement", "log_error_verbosity")  # so that no content is logged
    assert {f"--{name}={postgres.SETTINGS[name]}" for name in quiet} <= set(services["postgres"]["command"])
    known = {f"AGENT_ROOM_{name.upper()}" for name in Settings.model_fields}
    for service in services.values():
        assert service["healthcheck"]["test"]
        assert {name for name in service.get("environment", ()) if name.startswith("AGENT_ROOM")} <= known
        assert all((ROOT / each["source"]).is_file() for each in service.get("volumes", ()) if each["type"] == "bind")


async def test_the_proxy_sends_the_edge_its_routes_and_no_others(room):
    listed = set(re.search(r"@edge path (.+)", (DEPLOY / "Caddyfile").read_text())[1].split())
    async with edge_routes(room.bus) as edge, dashboard_routes(room.bus) as dashboard:
        assert listed == {route.path for route in edge}
        assert not listed & {route.path for route in dashboard}


@pytest.mark.parametrize(
    "arguments",
    [("check", "config", DEPLOY / "prometheus.yml"), ("test", "rules", ROOT / "tests/deploy/alerts_test.yml")],
    ids=["check", "test"],
)
def test_promtool_accepts_the_alerts(arguments):
    done = subprocess.run([tool("promtool"), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_is_tested_and_documented_and_knows_the_limits():
    for name in re.findall(r"alert: (\w+)", ALERTS):
        assert name in (ROOT / "tests/deploy/alerts_test.yml").read_text()
        assert name in (ROOT / "docs/operations.md").read_text()
    assert f"sum(agent_room_partitions_held) < {limits.PARTITIONS}\n" in ALERTS
    assert f"agent_room_subscriptions > {limits.SUBSCRIPTIONS * 4 // 5}\n" in ALERTS
