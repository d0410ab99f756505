"""Two globs and a path, a line each: two that cover the path overlap, and the answer is the same both ways round."""

from pydantic import TypeAdapter, ValidationError

from bus.contract.reservations import Glob
from bus.refusals import Code, Refusal
from bus.repos.glob_sets import Subject, sets_of
from bus.repos.glob_syntax import is_plain, readings_of
from bus.repos.globs import SPECIAL, Matcher

GLOB = TypeAdapter(Glob)
SEEDS = (
    "src/**\nsrc/*.py\nsrc/cart.py",
    "**/*.{ts,tsx}\napp/[id]/page.tsx\napp/[id]/page.tsx",
    "docs/\n./DOCS\\[!a-c]?.md\ndocs/éx.md",
    "a/**/b/*c*\n*/{x,}/**/[^é-ü]c\na/x/b/dc",
    "README.md\n**/*[a-z0-9]*\nreadme.md",
)


def seeds():
    return [seed.encode() for seed in SEEDS]


def check(data):
    try:
        one, other, path = (GLOB.validate_python(line) for line in data.decode().split("\n", 2))
    except (ValidationError, ValueError):
        return
    assert not any(glob.startswith("/") or ".." in glob.split("/") for glob in (one, other))
    answers = {_overlap(one, other), _overlap(other, one)} - {None}
    assert len(answers) < 2
    if all(_covers(glob, path) and not _may_be_its_folder(glob, path) for glob in (one, other)):
        assert False not in answers


def _overlap(glob, other):
    """None if it takes too long, which never happens to a plain name."""
    try:
        return Matcher().overlapping(glob, [other]) is not None
    except Refusal as refusal:
        if refusal.code is not Code.BLOCKED or not SPECIAL.search(glob):
            raise
        return None


def _covers(glob, path):
    return any(each.first(path) for each in sets_of((glob,), Subject.FILE))


def _may_be_its_folder(glob, path):
    """`Makefile` covers `Makefile/a.py`, but does not overlap `**/*.py`, or it would overlap nearly everything."""
    return any(is_plain(reading) and len(reading) <= path.count("/") for reading in readings_of(glob))
