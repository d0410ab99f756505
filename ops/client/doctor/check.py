"""One verdict of `ping` or `doctor`."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Check:
    check: str
    ok: bool | None  # None: nothing is wrong, but nothing was shown to work either
    says: str
    fix: str = ""
    ms: float | None = None
