"""Moving a meter back to the present after the clock has stepped back, so that no wait is longer than its window."""

from dataclasses import replace

from actors.rules.model.meters import Meter
from bus import limits


def rewound(meter: Meter, now_ms: int) -> Meter:
    """What the meter dates in the future counts as having happened now."""
    return meter._replace(
        windows={
            name: tuple((min(at_ms, now_ms), used) for at_ms, used in window) for name, window in meter.windows.items()
        },
        heard={who: replace(said, at_ms=min(said.at_ms, now_ms)) for who, said in meter.heard.items()},
        said=tuple((seq, min(at_ms, now_ms), mark) for seq, at_ms, mark in meter.said),
        refused_ms=min(meter.refused_ms, now_ms),
        member_until_ms=min(meter.member_until_ms, now_ms + limits.MEMBERSHIP_S * 1000),
        last_post=meter.last_post and (meter.last_post[0], min(meter.last_post[1], now_ms)),
        loops=tuple(replace(loop, at_ms=min(loop.at_ms, now_ms)) for loop in meter.loops),
    )
