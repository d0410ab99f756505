"""What differs between two commits, as git tells it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ops.client.checker.clone import Clone
from ops.client.checker.telling import start_of, told

DIFF = ("diff-tree", "-r", "-M", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")
SUBMODULE_MODE = "160000"
SUBJECTS_BYTES = 256 * 1024
OVERREAD_BYTES = 16 * 1024  # so that a secret which lies across the cut is seen whole, and masked


@dataclass(frozen=True, slots=True)
class FileChange:
    """`old` is None for a new file, and `new` for a deleted one. The counts are None for a binary file."""

    old: str | None
    new: str | None
    added: int | None
    removed: int | None
    is_submodule: bool

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (self.old, self.new))))


def changes(clone: Clone, before: str, after: str) -> list[FileChange]:
    """Git lists each file twice: first with what happened to it, and then with its counts."""
    fields = iter(clone.git.text(*DIFF, "-z", "--raw", "--numstat", before, after).split("\0")[:-1])
    names: list[tuple[str | None, str | None]] = []
    counts: list[tuple[int | None, int | None]] = []
    submodules: list[bool] = []
    for field in fields:
        if field.startswith(":"):
            names.append(_names(field.split()[-1][0], fields))
            submodules.append(SUBMODULE_MODE in field[1:].split()[:2])
            continue
        added, removed, path = field.split("\t", 2)
        counts.append((None, None) if added == "-" else (int(added), int(removed)))
        if not path:  # it was renamed, and its two names follow
            next(fields), next(fields)
    return [FileChange(*name, *count, module) for name, count, module in zip(names, counts, submodules, strict=True)]


def diff(clone: Clone, before: str, after: str, most_bytes: int, paths: Sequence[str] = ()) -> tuple[str, bool]:
    """Fit to leave the machine, and whether it was cut. Of a binary file it says only that it differs."""
    ran = clone.git.head(*DIFF, "-p", before, after, "--", *paths, most_bytes=most_bytes + OVERREAD_BYTES)
    text = ran.output.decode(errors="replace")
    whole = told(text[: text.rfind("\n") + 1] if ran.cut else text)
    start = start_of(whole, most_bytes)
    return start, ran.cut or start != whole


def commits(clone: Clone, commit: str, tip: str, most: int) -> list[tuple[str, str]]:
    """Each id and subject that the default branch does not have, newest first."""
    listing = "log", "-z", f"--max-count={most}", "--no-show-signature", "--format=%H %s", commit, f"^{tip}", "--"
    listed = clone.git.head(*listing, most_bytes=SUBJECTS_BYTES).output.decode(errors="replace").split("\0")[:-1]
    return [(id_, subject) for id_, _, subject in (each.partition(" ") for each in listed)]


def _names(status: str, fields: Iterator[str]) -> tuple[str | None, str | None]:
    path = next(fields)
    return None if status == "A" else path, None if status == "D" else next(fields) if status == "R" else path
