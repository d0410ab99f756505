"""The namespaces of the seeded runs, and their figures after pytest's own summary."""

from collections import Counter, defaultdict

import pytest

from tests.faults.clocks import preloading
from tests.faults.isolation import Namespaces
from tests.faults.runs import SEEDS
from tests.faults.schedules import FAULTS
from tests.faults.services import fork_services_with


@pytest.fixture(scope="session", autouse=True)
def namespaces():
    """Each of pytest's workers has its own, so runs at the same time never meet. The short form needs none."""
    if not SEEDS:
        return None
    entered = Namespaces()
    fork_services_with(preloading())
    return entered


def pytest_terminal_summary(terminalreporter):
    counts, slowest, say = Counter(), defaultdict(list), terminalreporter.write_line
    for report in terminalreporter.getreports("passed"):
        for name, figures in report.user_properties:
            if name == "abandoned":
                say(f"Abandoned: {figures}")
            elif name == "faults":
                counts.update({"runs": 1, "faults": len(figures["strikes"])} | figures["counts"])
                for strike in figures["strikes"]:
                    slowest[strike["fault"], strike["nodes"]].append(strike["slowest_s"])
    if counts:
        say(f"\nThe runs that passed: {', '.join(f'{count:,} {name}' for name, count in counts.items())}.\n")
        say("| Fault | One node: times | Slowest command | Three nodes: times | Slowest command |")
        say("|---|---|---|---|---|")
        for fault in FAULTS:
            say(f"| `{fault}` | {_cells(slowest[fault, 1])} | {_cells(slowest[fault, 3])} |")


def _cells(seconds):
    return f"{len(seconds)} | {max(seconds):.1f} s" if seconds else "0 |"
