"""The sensor, on output captured from the real clients."""

import json
import os
import socket
import subprocess
from contextlib import contextmanager
from datetime import timedelta

import pytest

from bus import limits
from bus.contract.fleet import ReportFleet
from bus.wire import stamp
from ops.client.clients import transcripts
from ops.client.sensor import reporting
from ops.client.sensor.ledger import DONE_KEPT
from ops.client.sensor.survey import Survey
from ops.common.home import Home
from ops.common.preferences import preferences
from ops.common.problem import Problem, Unreachable
from ops.common.sessions import Session
from tests.sensed import CAPTURED, FIXTURES, Sensed

MESSAGES, TOKENS_EACH = 7, 100 + 20 + 3000 + 7  # in the captured transcripts, which log two of them twice


@pytest.fixture
def sensed(tmp_path, monkeypatch):
    with Sensed(tmp_path) as fresh:
        for name, value in fresh.env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr("ops.client.sensor.survey.CPU_SAMPLE_S", 0.01)
        yield fresh


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return Home.at(tmp_path / "home")


@pytest.fixture
def survey(sensed, home):
    return Survey(home, pytest.fail)


def after(seconds):
    return CAPTURED + timedelta(seconds=seconds)


def states(sessions):
    return [session.state for session in sessions]


def tokens(survey, seconds=0):
    return survey.report(survey.sessions(after(seconds)), True)["load"].get("tokens_per_minute")


def answer(message, **usage):
    return json.dumps({"type": "assistant", "timestamp": stamp(CAPTURED), "message": {"id": message, "usage": usage}})


def append(file, text):
    with file.open("a") as opened:
        opened.write(text)


def test_a_report_has_seven_fields_a_session_and_no_marker(sensed, home, survey):
    Session.enter(home, "kolibri", sensed.processes[1].pid)
    report = survey.report(survey.sessions(CAPTURED), True)
    ReportFleet.parse(report)
    same = {"repo": None, "branch": None, "client": "claude-code", "since": "2026-12-25T19:07:40Z"}
    assert [{name: value for name, value in each.items() if name != "id"} for each in report["sessions"]] == [
        same | {"state": "failing", "identity": None},
        same | {"state": "waiting", "identity": "kolibri", "repo": "acme/shop", "branch": "fix/rounding"},
        same | {"state": "working", "identity": None},
    ]
    assert report["load"].keys() == {"cpu", "ram", "tokens_per_minute"}
    assert "MARKER-PROMPT" in sensed.transcript(0).read_text()
    for kept_back in ("marker", f'"{socket.gethostname()}"', *(entry["sessionId"][:8] for entry in sensed.listed)):
        assert kept_back.lower() not in json.dumps(report).lower()


def test_a_session_that_is_no_agents_has_no_repo_or_branch_while_it_runs_or_after(sensed, survey):
    running = survey.sessions(CAPTURED)
    sensed.end_all()
    assert [(each.repo, each.branch) for each in running + survey.sessions(after(1))] == [(None, None)] * 6


def test_ids_outlast_the_sensor_and_a_clear_but_follow_from_nothing(sensed, home, survey, tmp_path):
    first = survey.sessions(CAPTURED)
    sensed.change(1, sessionId="after-a-clear")
    assert Survey(home, pytest.fail).sessions(after(30)) == first
    elsewhere = Survey(Home.at(tmp_path / "other"), pytest.fail).sessions(CAPTURED)
    assert len({session.id for session in first + elsewhere}) == 6


def test_since_is_when_the_state_began(sensed, survey):
    sensed.change(1, noted={"statusUpdatedAt": int(after(-3600).timestamp() * 1000)})
    survey.sessions(CAPTURED)
    sensed.change(2, status="idle")
    assert [session.since for session in survey.sessions(after(5))] == [CAPTURED, after(-3600), after(5)]


def test_failing_ends_with_the_next_answer_and_a_subagent_does_not_cause_it(sensed, survey):
    assert survey.sessions(CAPTURED)[0].state == "failing"
    error = sensed.transcript(0).read_text().splitlines(keepends=True)[-1]
    append(sensed.transcript(0), answer("next") + "\n")
    append(next(sensed.transcripts.rglob("agent-*.jsonl")), error)
    assert survey.sessions(after(1))[0].state == "idle"


def test_a_session_that_ended_is_done_for_a_while(sensed, survey):
    ids = [session.id for session in survey.sessions(CAPTURED)]
    sensed.end_all()
    assert [(session.id, session.state) for session in survey.sessions(after(1))] == [(id_, "done") for id_ in ids]
    assert survey.sessions(CAPTURED + DONE_KEPT) == []


def test_a_session_that_ended_long_ago_unobserved_is_not_news(sensed, survey):
    survey.sessions(CAPTURED)
    sensed.end_all()
    assert survey.sessions(after(3600)) == []


def test_each_messages_tokens_count_once_for_a_minute(sensed, survey):
    assert tokens(survey) == tokens(survey, 1) == MESSAGES * TOKENS_EACH
    subagent = next(sensed.transcripts.rglob("agent-*.jsonl"))
    append(subagent, sensed.transcript(0).read_text() + answer("new", input_tokens=5, output_tokens=1) + "\n")
    append(sensed.transcript(0), '"usage" is no JSON\n["usage"]\n' + answer("new", output_tokens=30)[:50])
    assert tokens(survey, 2) == MESSAGES * TOKENS_EACH + 6
    append(sensed.transcript(0), answer("new", output_tokens=30)[50:] + "\n")
    assert tokens(survey, 3) == MESSAGES * TOKENS_EACH + 35
    assert (tokens(survey, 59), tokens(survey, 60)) == (35, 0)


def test_only_the_end_of_a_long_transcript_is_read_and_only_once(tmp_path, monkeypatch):
    monkeypatch.setattr(transcripts, "TAIL_BYTES", 25)
    (file := tmp_path / "long").write_text("".join(f'{{"n": {n}}}\n' for n in range(10)))
    tail = transcripts.Tail(file, b"n")
    assert (list(tail.news()), list(tail.news())) == ([{"n": 8}, {"n": 9}], [])
    file.write_text('{"n": 0}\n')
    assert list(tail.news()) == [{"n": 0}]


def test_tokens_that_were_not_measured_are_left_out(sensed, survey):
    sensed.transcripts.rename(sensed.folder / "elsewhere")
    assert tokens(survey) is None


def test_claude_is_asked_only_when_a_session_has_changed(sensed, survey):
    for second in range(30):
        survey.sessions(after(second))
    assert sensed.times_asked == 1
    sensed.change(1, status="busy")
    assert (survey.sessions(after(30))[1].state, sensed.times_asked) == ("working", 2)


@pytest.mark.parametrize("printed", ["error: unknown option", "null"])
def test_a_list_that_fails_is_warned_of_once_and_ends_no_session(sensed, home, printed):
    survey = Survey(home, (warnings := []).append)
    first = survey.sessions(CAPTURED)
    (sensed.folder / "listing").write_text(printed + "\n")
    assert survey.sessions(after(60)) == survey.sessions(after(70)) == []
    sensed.change(0)
    assert (survey.sessions(after(80)), len(warnings)) == (first, 1)


def test_a_report_keeps_to_its_bounds(sensed, home, survey, monkeypatch):
    for process in sensed.processes:
        Session.enter(home, "kolibri", process.pid)
    monkeypatch.setattr(limits, "SESSIONS", 2)
    (sensed.project / ".git" / "HEAD").write_text(f"ref: refs/heads/{'b' * 240}\n")
    assert [session.branch for session in survey.sessions(CAPTURED)] == ["b" * limits.BRANCH_CHARS] * 2


@contextmanager
def codex_rollout(sensed, home, launched_at, wrappers=0):
    """Yields the captured lines, and the file for them. Its holder is this process's child, below `wrappers` shells."""
    (sensed.folder / "bin" / "claude").unlink()
    (session := Session.enter(home, "wren", os.getpid())).work_in(sensed.project)
    (mark := session.mark_of("codex")).touch()
    os.utime(mark, (launched_at.timestamp(),) * 2)
    captured = (FIXTURES / "codex-rollout.jsonl").read_text().replace("/home/MARKER-USER", str(sensed.folder))
    codex = ["/bin/sh", "-c", 'exec 3< "$0"; echo; exec /bin/cat', file := sensed.folder / "rollout-1.jsonl"]
    command = [*["/bin/sh", "-c", '"$@"; exit', "sh"] * wrappers, *codex]
    with file.open("w") as rollout, subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield captured.splitlines(), rollout


@pytest.mark.parametrize("wrappers", [0, 2])
def test_a_codex_that_the_launcher_started_is_followed_through_its_rollout(sensed, home, survey, wrappers):
    seen = []
    with codex_rollout(sensed, home, CAPTURED, wrappers) as (lines, rollout):
        for line in lines:
            print(line, file=rollout, flush=True)
            seen += survey.sessions(after(240))
    assert states(seen) == ["idle", *["working", "working", "working", "idle"] * 2, "working", "failing"]
    assert {(each.client, each.identity, each.repo) for each in seen} == {("codex", "wren", "acme/shop")}
    assert tokens(survey, 240) == 2 * 107


def test_a_resumed_codex_is_not_at_work_on_the_turn_in_which_it_was_killed(sensed, home, survey):
    with codex_rollout(sensed, home, launched_at=after(3600)) as (lines, rollout):
        print(*lines[:2], sep="\n", file=rollout, flush=True)
        assert states(survey.sessions(after(3601))) == ["idle"]


@pytest.mark.parametrize("config", ['[fleet]\nload = "no"', "[fleet]\nlaod = false", "fleet = false"])
def test_a_misspelt_setting_is_an_error(home, config):
    home.config_file.write_text(config)
    with pytest.raises(Problem, match=r"\[fleet\].*load|load.*\[fleet\]"):
        preferences(home)


class Script:
    """Stands in for the clock, the room and the event that stops the loop."""

    def __init__(self, monkeypatch, steps, seconds):
        self.second, self.down, self.sent, self.warnings = 0, False, [], []
        self._steps, self._seconds = steps, seconds
        monkeypatch.setattr(reporting, "send", self.send)

    def send(self, _home, _report):
        self.sent.append(self.second)
        if self.down:
            raise Unreachable("the room")

    def wait(self, _seconds):
        self.second += 1
        self._steps.get(self.second, lambda: None)()
        return self.second >= self._seconds

    def watch(self, home, **options):
        reporting.watch(home, self, self.warnings.append, clock=lambda: after(self.second), **options)


def test_watching_reports_changes_at_once_and_outlasts_an_outage(sensed, home, monkeypatch):
    steps = {
        3: lambda: sensed.change(1, status="busy"),
        13: lambda: setattr(script, "down", True),
        23: lambda: sensed.change(1, status="idle"),
        35: lambda: setattr(script, "down", False),
    }
    (script := Script(monkeypatch, steps, seconds=40)).watch(home)
    assert script.sent == [0, 3, 12, 21, 30, 39]
    assert [warning[:12] for warning in script.warnings] == ["Cannot reach", "Reports reac"]


def test_only_one_sensor_watches_a_home(sensed, home, monkeypatch):
    with pytest.raises(reporting.AlreadyWatching):
        (script := Script(monkeypatch, {1: lambda: script.watch(home)}, seconds=2)).watch(home)


def test_the_launchers_sensor_ends_when_nothing_is_left_to_report(sensed, home, monkeypatch):
    home.sensor_file.touch()
    monkeypatch.setattr("ops.client.sensor.ledger.DONE_KEPT", timedelta(seconds=5))
    (script := Script(monkeypatch, {3: sensed.end_all}, seconds=60)).watch(home, while_needed=True)
    assert (script.second, script.sent) == (7, [0, 3, 7])
