"""Why passed checks would not be enough for a delivery. These are rules of thumb, which err towards the human."""

import re
from collections import Counter
from collections.abc import Iterator

from bus.contract.checks import Concern
from ops.client.checker.changes import DIFF, FileChange, changes
from ops.client.checker.clone import Clone
from ops.client.checker.file_kinds import CHECKING, RUNS_MAKE, TEST_NAME, is_test, named_by, words_of
from ops.client.checker.telling import one_line

NAMED_FILES = 8
PATH_CHARS = 120
LINES_BYTES = 4 * 1024 * 1024
LINE_CHARS = 500
TEST = re.compile(
    r"""\s*(?:
      (?:async\ )?def\ test\w* | class\ Test\w*                        # Python, Ruby
    | (?:await\ |t\.|Deno\.)?(?:it|test)(?:\.each|\.concurrent)?[\ (]\s*(?:(["'`]).*?\1|[(\[]|$)  # JavaScript, RSpec
    | func\ (?:Test|Fuzz|test)\w* | (?:public\ )?function\ test\w*     # Go, Swift, PHP
    | \#\[(?:\w+::)?test\b | @(?:Parameterized)?Test\b | \[(?:Fact|Theory|Test|TestMethod)\b  # Rust, Java, C#
    | TEST(?:_F|_P|_CASE)?\([^)]*                                      # C++
    )""",
    re.VERBOSE,
)
SKIP = re.compile(
    r"""\s*(?:
      (?:@|pytestmark\ =\ \[?)?(?:pytest\.(?:mark\.)?|unittest\.|self\.)(?:skip|xfail|expectedFailure) | @skip  # Python
    | (?:describe|context|it|test)\.(?:skip|only|todo|failing)\b | x(?:describe|it|test)[\ (]+["'`]  # JavaScript, RSpec
    | t\.Skip | \#\[ignore\b | @(?:Disabled|Ignore)\b  # Go, Rust, Java
    )""",
    re.VERBOSE,
)


def concerns(clone: Clone, commit: str, starts: list[str], commands: list[str]) -> dict[Concern, str]:
    """Each with a sentence that names its files. `starts` are the commits from which the agent started."""
    lost, altered = list[str](), list[str]()
    for start in starts:
        if not (changed := changes(clone, start, commit)):
            old = f"It is on `{clone.source.branch}` already, or is the commit of a task that this one depends on."
            return {Concern.NOTHING_NEW: old if start == commit else "It changes no file."}
        lost += [*_lost_files(changed), *_losing_tests(clone, start, commit)]
        paths = [path for change in changed for path in change.paths]
        altered += [*filter(CHECKING.search, paths), *named_by(commands, paths)]
        altered += _targets(clone, start, paths, commands)
        altered += [change.paths[-1] for change in changed if change.is_submodule]  # no check sees what is in it
    found = {Concern.DELETES_TESTS: f"It deletes or skips tests: {listed(lost)}."} if lost else {}
    return found | ({Concern.CHANGES_CHECKS: f"It changes how it is checked: {listed(altered)}."} if altered else {})


def listed(paths: list[str]) -> str:
    paths = list(dict.fromkeys(paths))
    more = f" and {len(paths) - NAMED_FILES} more" if len(paths) > NAMED_FILES else ""
    return ", ".join(one_line(path, PATH_CHARS) for path in paths[:NAMED_FILES]) + more


def _lost_files(changed: list[FileChange]) -> Iterator[str]:
    """Test files that are deleted, moved to where a runner may not look, or made binary, which hides their diff."""
    for change in changed:
        if not (change.old and is_test(change.old)):
            continue
        is_hidden = change.removed is None and TEST_NAME.search(change.old)
        if not change.new or is_hidden or _whereabouts(change.new) != _whereabouts(change.old):
            yield change.old


def _whereabouts(path: str) -> tuple[str, str, object]:
    """What a runner finds a test file by: its folder, its ending, and the form of its name."""
    folder, _, name = path.rpartition("/")
    return folder, name.rpartition(".")[2], re.findall(r"^test[_-]?|[_.-]?(?:[Tt]ests?|[Ss]pec)(?=\.\w+$)", name)


def _losing_tests(clone: Clone, base: str, commit: str) -> list[str]:
    """The files that get a mark which skips tests, and those that lose a test's first line.

    That line is not lost if it is added again, in that file or in a test file.
    """
    marks = "--output-indicator-old=<", "--output-indicator-new=>"
    ran = clone.git.head(*DIFF, "-U0", "--no-prefix", *marks, base, commit, most_bytes=LINES_BYTES)
    if ran.cut:
        return ["(perhaps: the diff is too large to tell)"]
    removed: list[tuple[str, str]] = []
    added, skipping, old, new = Counter[str](), list[str](), "", ""
    for line in ran.output.decode(errors="replace").split("\n"):
        if line.startswith(("--- ", "+++ ")):
            old, new = new, line[4:].rstrip("\t").strip('"')
        elif line.startswith(">") and SKIP.match(line, 1, LINE_CHARS):
            skipping.append(new)
        elif test := TEST.match(line, 1, LINE_CHARS):
            if line[0] == "<":
                removed.append((test[0].strip(), old))
            elif line[0] == ">" and (new == old or TEST_NAME.search(new)):
                added[test[0].strip()] += 1
    lost = Counter(test for test, _ in removed) - added
    return [path for test, path in removed if test in lost] + skipping


def _targets(clone: Clone, base: str, paths: list[str], commands: list[str]) -> list[str]:
    """With a new folder `test`, `make test` may find its target up to date, and run nothing."""
    words = words_of(filter(RUNS_MAKE.search, commands)) & {path.partition("/")[0] for path in paths}
    return [word for word in sorted(words) if not clone.file(base, word)]
