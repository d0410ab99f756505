"""The sensor's count of each session's tokens."""

import json
from collections import Counter
from datetime import UTC, datetime

import pytest

from bus import limits
from bus.contract.fleet import ReportFleet
from bus.wire import stamp
from ops.client.clients import transcripts
from ops.client.sensor import reporting, tally
from ops.client.sensor.survey import Survey
from ops.common.problem import Unreachable
from ops.common.sessions import Session
from tests.unit.test_sensor import Script, append, home, sensed  # noqa: F401 - fixtures

# ruff: noqa: F811 - those fixtures, as arguments

USAGE = {"input_tokens": 100, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 3000, "output_tokens": 7}


def answer(message, **usage):
    message = {"id": message, "usage": USAGE | usage}
    return json.dumps({"type": "assistant", "timestamp": stamp(datetime.now(UTC)), "message": message}) + "\n"


class Receiver:
    """Keeps the last totals of each minute, as the room does. Each report comes from a sensor that has just started."""

    def __init__(self, home, monkeypatch):
        self._home, self.minutes, self.down = home, {}, False
        monkeypatch.setattr(reporting, "send", self._take)

    def _take(self, _home, report):
        if self.down:
            raise Unreachable("the room")
        for each in ReportFleet.parse(report).load.tokens:
            self.minutes[each.identity, each.session, each.first_at.replace(second=0, microsecond=0)] = each

    def totals(self, field="output"):
        reporting.report_once(self._home, True, pytest.fail)
        totals = Counter()
        for each in self.minutes.values():
            totals[each.identity] += getattr(each, field)
        return totals


@pytest.fixture
def room(sensed, home, monkeypatch):
    Session.enter(home, "kolibri", sensed.processes[0].pid)
    return Receiver(home, monkeypatch)


def test_a_message_counts_once_across_restarts_subagents_and_a_lost_report(sensed, home, room):
    assert room.totals() == {}  # the captured messages are from before the process began
    append(sensed.transcript(0), answer("a", output_tokens=1) + answer("a"))
    append(sensed.transcript(1), answer("of no agent"))
    assert [room.totals(field) for field in ("input", "cached", "output")] == [{"kolibri": n} for n in (120, 3000, 7)]
    assert "tokens" not in reporting.report_once(home, True, pytest.fail, dry_run=True)["load"]

    append(next(sensed.transcripts.rglob("agent-*.jsonl")), answer("a") + answer("b") + answer("c")[:40])
    room.down = True
    with pytest.raises(Unreachable):
        room.totals()
    room.down = False
    assert room.totals() == {"kolibri": 14}
    assert "marker" not in json.dumps([each.model_dump(mode="json") for each in room.minutes.values()]).lower()


def test_a_long_transcript_is_read_whole_also_if_its_session_ended_unobserved(sensed, room, monkeypatch):
    monkeypatch.setattr(transcripts, "TAIL_BYTES", 1_000)
    room.totals()
    monkeypatch.setattr(tally, "READ_BYTES", 10_000)
    append(sensed.transcript(0), "".join(answer(f"m{number}") for number in range(100)))
    sensed.end_all()
    seen = [room.totals()["kolibri"] for _ in range(3)]
    assert seen[0] < seen[1] < seen[2] == 700


def test_a_conversation_that_another_agent_resumes_is_not_counted_again(sensed, home, room):
    append(sensed.transcript(0), answer("first"))
    room.totals()
    sensed.processes[0].stdin.close()
    sensed.processes[0].wait()
    Session.enter(home, "wren", sensed.processes[1].pid)
    sensed.change(1, sessionId=sensed.listed[0]["sessionId"])
    append(sensed.transcript(0), answer("second", output_tokens=5))
    assert room.totals() == {"kolibri": 7, "wren": 5}


def test_a_message_that_comes_while_a_report_is_under_way_is_in_the_next(sensed, home, room):
    append(sensed.transcript(0), answer("a"))
    survey = Survey(home, pytest.fail)
    reporting.send(home, survey.report(survey.sessions(datetime.now(UTC)), True))
    append(sensed.transcript(0), answer("b", output_tokens=10**15))
    reporting.report_once(home, True, pytest.fail, dry_run=True)
    survey.delivered()
    assert room.totals()["kolibri"] >= limits.TOKENS_A_MINUTE


def test_what_was_used_while_the_load_was_off_is_never_sent(sensed, home, room, monkeypatch):
    append(sensed.transcript(0), answer("private"))
    assert reporting.report_once(home, False, pytest.fail, dry_run=True).keys() == {"sessions"}
    home.config_file.write_text("[fleet]\nload = false")
    with monkeypatch.context() as patch:
        script = Script(patch, {}, seconds=1)
        reporting.watch(home, script, pytest.fail)
    assert (script.sent, room.totals()) == ([0], {})


def test_a_sensor_that_lost_its_place_counts_nothing_twice(sensed, home, room):
    append(sensed.transcript(0), answer("a"))
    room.totals()
    next(home.state.rglob("tally.json")).write_text("{")
    append(sensed.transcript(0), answer("b"))
    assert room.totals() == {"kolibri": 14}


def test_a_count_that_cannot_be_saved_is_warned_of_once_and_stops_no_report(sensed, home, room):
    (home.state / "sensor").mkdir()
    (home.state / "sensor" / "tokens").touch()
    warnings = []
    assert len(reporting.report_once(home, True, warnings.append)["sessions"]) == 3
    assert [warning[:22] for warning in warnings] == ["Tokens are not counted"]
