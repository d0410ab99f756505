import re
from functools import cache
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bus.repos.glob_sets import Subject, sets_of
from bus.repos.globs import Matcher, normal

PIECES = {"a": "a", "b": "b", "?": "[ab]", "*": "[ab]*", "{a,b}": "[ab]", "[!b]": "a"}
NAMES = ["".join(letters) for size in (1, 2, 3) for letters in product("ab", repeat=size)]
PATHS = [
    "/".join(names) for depth in (1, 2, 3, 4) for names in product(NAMES if depth < 4 else NAMES[:6], repeat=depth)
]

names = st.just(("**",)) | st.lists(st.sampled_from(list(PIECES)), min_size=1, max_size=2).map(tuple)
globs = st.lists(names.filter(lambda name: name != ("*", "*")), min_size=1, max_size=3).map(tuple)


def overlap(one, other):
    return Matcher().overlapping(one, [other]) is not None


def covers(glob, path):
    return any(each.first(path) for each in sets_of((glob,), Subject.FILE))


def typed(glob):
    return "/".join(map("".join, glob)) + "/*"  # never a plain name, which would also stand for a folder


@cache
def matched(glob):
    """By brute force, with a regular expression that shares nothing with the code."""
    pattern = "".join("([ab]+/)*" if name == ("**",) else "".join(map(PIECES.get, name)) + "/" for name in glob)
    return {path for path in PATHS if re.fullmatch(pattern, f"{path}/")}


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(globs, globs)
def test_two_globs_overlap_exactly_if_some_path_matches_both(one, other):
    if all(str(glob).count("[!b]") + str(glob).count("{") <= 4 for glob in (one, other)):
        assert overlap(typed(one), typed(other)) == overlap(typed(other), typed(one))
        assert overlap(typed(one), typed(other)) == bool(matched(one) & matched(other))


@pytest.mark.parametrize(
    ("one", "other", "meet"),
    [
        ("src/**", "./src/a.py", True),
        ("src/**", r"src\a.py", True),
        ("src/**", "src2/a.py", False),
        ("src", "src/deep/a.py", True),
        ("src/", "**/*.py", True),
        ("SRC/Cart.py", "src//cart.py", True),
        ("Makefile", "**/*.py", False),
        ("src/*", "src/deep/a.py", False),
        ("**/*.py", "**/*.md", False),
        ("app/[id]/page.tsx", "app/new/page.tsx", False),
        ("db/[0-4]*.sql", "db/[5-9]*.sql", False),
        ("db/[0-5]*.sql", "db/[5-9]*.sql", True),
        ("{src,tests}/*.py", "tests/a.*", True),
        ("cafe\u0301.md", "café.md", True),
        (".", "any/file", True),
    ],
)
def test_globs_as_people_type_them(one, other, meet):
    assert overlap(normal(one), normal(other)) == meet


def test_a_large_commit_is_checked_against_a_full_circle():
    taken = (*(f"lib/part{number}/**/*.py" for number in range(998)), "**/*.sql", "**/*.md")
    sets = list(sets_of(taken, Subject.FILE))
    assert not any(each.first(f"src/shop/file{number}.py") for each in sets for number in range(500))


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(globs)
def test_a_glob_covers_exactly_the_files_that_match_it(glob):
    if str(glob).count("[!b]") + str(glob).count("{") <= 4:
        assert {path for path in PATHS[::7] if covers(typed(glob), f"{path}/f")} == matched(glob) & set(PATHS[::7])


@settings(derandomize=True, max_examples=600, deadline=None, database=None)
@given(globs, st.lists(st.sampled_from(NAMES[:6]), min_size=1, max_size=3), st.sampled_from(["", "/**"]))
def test_a_plain_name_or_folder_overlaps_what_its_spelling_with_braces_does(glob, names, ending):
    """Braces take the comparison step by step, which shares no code with the regular expressions."""
    if str(glob).count("[!b]") + str(glob).count("{") <= 4:
        other, plain = "/".join(map("".join, glob)), "/".join(names) + ending
        assert overlap(plain, other) == overlap(f"{{{plain},{plain}}}", other)


def test_in_a_real_path_no_character_is_special():
    assert covers("app/[id]/page.tsx", "app/[id]/page.tsx")
    assert covers("src", "src/a.py")
    assert not covers("src/a.py", "src/*.py")
    assert covers("src/**/*.py", "SRC/a\nb/(ö)+.py")
    assert not any(covers(glob, "a/b") for glob in ("a?b", "a[!x]b", "a[+-9]b", "a[z-a]b", "a.b"))


@pytest.mark.parametrize("glob", ["/etc/passwd", "../other", "a/../../b", r"C:\repo\a", "~/a", "{a,b}" * 5])
def test_a_glob_outside_the_repo_or_with_too_many_readings_is_refused(glob):
    with pytest.raises(ValueError, match=r"inside the repo|too many"):
        normal(glob)
