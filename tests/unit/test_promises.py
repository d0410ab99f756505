import pytest

from actors.store.migrate import REVISIONS
from tests.promises import is_kept, promises, routines_digest, snapshot


def test_nothing_that_a_program_relies_on_has_changed():
    for name, today in promises().items():
        broken = {fact for fact in snapshot(name) if not is_kept(fact, today)}
        assert broken == set(), "This breaks users. If they gain by it, edit the snapshot and the changelog."
        assert today - snapshot(name) == set(), "This is new. Run `make promises`."


def test_changed_routines_are_a_new_revision_so_that_an_older_host_can_tell():
    assert REVISIONS[-1] == routines_digest(), "The SQL routines have changed. Run `make promises`."


@pytest.mark.parametrize(
    ("then", "now", "kept"),
    [
        ("post body maxLength 10", "post body maxLength 20", True),
        ("post body maxLength 10", "post body maxLength 9", False),
        ("read limit minimum 1", "read limit minimum 2", False),
        ("post needs at most body kind", "post needs at most body", True),
        ("post needs at most body", "post needs at most body kind", False),
        ("post kind takes ask", "post kind takes note", False),
    ],
)
def test_only_a_tighter_rule_is_a_break(then, now, kept):
    assert is_kept(then, {now}) is kept
