"""Which circle a caller means."""

import pytest

from bus.access.addressing import choose_circle
from tests.unit.scene import refused

SHOP, INFRA, TWIN, ODD = (
    f"{start}-4c55-9a0e-3d2f6b8c9e10" for start in ("7c1e04b2-0000", "aaaaaaaa-1111", "aaaaaaaa-2222", "bbbbbbbb-3333")
)
MINE = {SHOP: "shop", INFRA: "infra", TWIN: "twin"}


@pytest.mark.parametrize(
    ("circles", "wanted", "meant"),
    [
        ({SHOP: "shop"}, None, SHOP),
        (MINE, "infra", INFRA),
        (MINE, TWIN, TWIN),
        (MINE, "7c1e04b2", SHOP),
        (MINE, "aaaaaaaa-2", TWIN),
        (MINE | {ODD: "7c1e04b2"}, "7c1e04b2", ODD),
    ],
)
def test_a_circle_is_named_by_name_id_or_the_start_that_a_wake_line_shows(circles, wanted, meant):
    assert choose_circle(circles, wanted) == meant


@pytest.mark.parametrize(
    ("circles", "wanted", "code", "hint"),
    [
        ({}, None, "not_found", "role assign"),
        (MINE, None, "invalid", "infra, shop, twin"),
        (MINE, "aaaaaaaa", "invalid", "infra, twin"),
        (MINE, "infar", "not_found", "Did you mean infra"),
        (MINE, "7c1e04b", "not_found", "Choose from"),
        ({SHOP: "shop"}, ODD, "not_found", "Choose from: shop"),
    ],
)
def test_the_room_never_guesses_a_circle(circles, wanted, code, hint):
    with refused(code, hint):
        choose_circle(circles, wanted)
