"""What others hold never keeps a file from being checked, or a plain path from being reserved."""

import pytest

from bus import limits
from bus.repos.globs import wildcard_cost
from tests.room import refused

LETTERS = "".join(map(chr, range(0x4E00, 0x4E00 + 150)))
COSTLY = f"*[{LETTERS[:40]}]*/**/*.e{{}}/x"


async def fill(room, glob):
    """Reserve all but one member's share of the globs that a circle may hold."""
    for first in range(0, limits.RESERVED_GLOBS - limits.GLOBS, limits.GLOBS):
        holder = await room.agent(f"holder-{first}")
        await holder.reserve(paths=[glob.replace("N", str(first + each)) for each in range(limits.GLOBS)])


async def test_ten_thousand_files_are_checked_against_a_full_circle(room, team):
    await fill(room, "**/billing/**/*.eN")
    await team.worker.reserve(paths=[f"**/tax/*.x{number}" for number in range(limits.GLOBS)])
    paths = [*(f"src/shop/part{number}/file.py" for number in range(10_000)), "a/billing/b/c.e949", "a/Tax/c.x49"]
    pages = [await team.lead.check_paths(paths=paths[start : start + 500]) for start in range(0, len(paths), 500)]
    assert [each["holder"] for page in pages for each in page["held"]] == ["holder-900", "worker"]


async def test_too_many_reservations_to_read_are_a_refusal_and_not_a_pass(team, monkeypatch):
    monkeypatch.setattr("bus.limits.CHECKED_RESERVATIONS", 1)
    for path in ("a.py", "b.py"):
        await team.worker.reserve(paths=[path])
    with refused("blocked", "too many to check"):
        await team.lead.check_paths(paths=["b.py"])


@pytest.mark.parametrize(
    "glob", [f"**/*[{LETTERS}]*", f"**/*[!{'a' * 150}]*", "{a,b}" + "*a" * 90, "{a,b}" * 4 + "?" * 20], ids=range(4)
)
async def test_a_glob_that_is_costly_to_compare_is_refused_when_it_is_made(team, glob):
    with refused("invalid", "brackets"):
        await team.worker.reserve(paths=[glob])


async def test_the_globs_of_real_projects_are_not_too_costly(team):
    routes = "apps/web/app/[organizationId]/[projectId]/[environment]/[...slug]/page.tsx"
    await team.worker.reserve(paths=[routes, "{src,tests}/**/*.{js,jsx,ts,tsx,mjs,cjs,css,json}", "????-??-??.md"])


@pytest.mark.parametrize("mine", ["src/shop/checkout/part{}.py", "docs/shop/checkout/part{}/"])
async def test_a_plain_reservation_is_granted_beside_the_costliest_globs_that_are_allowed(team, mine):
    allowed = limits.OWN_WILDCARD_COST // wildcard_cost([COSTLY.format(10)])
    await team.other.reserve(paths=[COSTLY.format(number) for number in range(allowed)])
    assert await team.worker.reserve(paths=[mine.format(number) for number in range(limits.GLOBS)])


async def test_costly_globs_are_bounded_in_sum_and_leave_room_for_plain_paths(team, monkeypatch):
    globs = [COSTLY.format(number) for number in range(10, 10 + limits.GLOBS)]
    with refused("blocked", "your globs here would have too many wildcards"):
        await team.worker.reserve(paths=globs)
    await team.worker.reserve(paths=globs[:3], shared=True)
    monkeypatch.setattr("bus.limits.CIRCLE_WILDCARD_COST", wildcard_cost(globs[:2]))  # as if stored before the bound
    with refused("blocked", "this circle's globs would have too many wildcards"):
        await team.other.reserve(paths=["docs/*.md"])
    assert await team.other.reserve(paths=["README.md", "docs/**"])
    assert await team.worker.reserve(action="renew")
    assert (await team.worker.reserve(action="release", paths=globs[:1]))["released"] == 1
