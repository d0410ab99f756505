"""Cutting links with nftables.

All processes share the namespace's loopback. Each has a group id of its own, with which the kernel marks the
connections that it opens. The wakers live in the test's process, so they are told apart by the address that they dial.
"""

import itertools
import json
from contextlib import contextmanager
from typing import NamedTuple

WAKERS_DIAL = "127.0.0.2"
FIRST_GROUP = 40_000
MANNERS = ("rejecting", "one-way", "silent")
RULES = f"""
    flush ruleset
    table ip faults {{
        chain label {{ type filter hook output priority filter; }}
        chain wakers {{ type nat hook output priority -100; ip daddr {WAKERS_DIAL} dnat to 127.0.0.1; }}
    }}
"""


class Link(NamedTuple):
    """Some connections, and the direction in which the victim's packets travel on them."""

    match: str
    outward: str = "original"
    inward: str = "reply"

    @classmethod
    def opened_by(cls, process, ports):
        return cls(f"ct mark {process.group} ct original proto-dst {{ {', '.join(map(str, ports))} }}")

    @classmethod
    def accepted_on(cls, port):
        return cls(f"ct original proto-dst {port}", outward="reply", inward="original")

    @classmethod
    def of_wakers(cls, port):
        return cls(f"ct original ip daddr {WAKERS_DIAL} ct original proto-dst {port}")


class Network:
    def __init__(self, namespaces):
        self._namespaces = namespaces
        self._numbers = itertools.count()
        self._nft(RULES)

    def groups(self):
        for group in itertools.count(FIRST_GROUP):
            self._nft(f"add rule ip faults label ct state new meta skgid {group} ct mark set {group}")
            yield group

    @contextmanager
    def cut(self, links, manner, dice):
        """Yields a function that counts the packets stopped. They are stopped on arrival, unknown to their sender."""
        table = f"ip cut{next(self._numbers)}"
        ways = [dice.choice(["outward", "inward"])] if manner == "one-way" else ["outward", "inward"]
        verdict = "tcp flags & rst == 0 counter reject with tcp reset" if manner == "rejecting" else "counter drop"
        rules = "; ".join(
            f"meta l4proto tcp {link.match} ct direction {getattr(link, way)} {verdict}"
            for link, way in itertools.product(links, ways)
        )
        print(f"  {manner}, {' and '.join(ways)}: {[link.match for link in links]}")
        self._nft(f"table {table} {{ chain cut {{ type filter hook input priority filter; {rules}; }}; }}")
        try:
            yield lambda: self._stopped(table)
        finally:
            self._nft(f"delete table {table}")

    def _stopped(self, table):
        listed = json.loads(self._namespaces.run("nft", "--json", f"list table {table}"))["nftables"]
        parts = (part for item in listed if "rule" in item for part in item["rule"]["expr"])
        return sum(part["counter"]["packets"] for part in parts if "counter" in part)

    def _nft(self, script):
        self._namespaces.run("nft", "-f", "-", stdin=script)
