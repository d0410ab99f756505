"""Every NATS subject. Only checked ids go into one, so nothing that a user wrote can widen it."""

from enum import StrEnum

from bus.access.identity import UUID
from bus.limits import PARTITIONS

ALL_COMMANDS = "room.cmd.>"
ALL_EVENTS = "room.event.>"
ALL_CHANGES = "room.change.*"
ALL_LOOKING = "room.looking.*.*"
DISK_FULL = "room.broadcast.disk-full"
ACCESS_CHANGED = "room.broadcast.access"
PULSE = "room.broadcast.pulse"


class Changed(StrEnum):
    """What has changed in a tenant."""

    FLEET = "fleet"
    QUEUE = "queue"  # only what waits for its humans
    CHANNELS = "channels"  # only the outcome of a call to one
    POOL = "pool"  # a circle that has a pool; this and the next are only for the dispatcher
    AGENTS = "agents"  # one may have become free, or begun to listen
    OTHER = "other"


def partition_of(id_: str) -> int:
    """The first hex digit of a random id. The database has a function of the same name."""
    return int(id_[0], PARTITIONS)


def command(circle: str) -> str:
    return f"room.cmd.{partition_of(_checked(circle))}.{circle}"


def commands_in(partition: int) -> str:
    return f"room.cmd.{partition}.*"


def service(name: str) -> str:
    return f"room.service.{name}"


def inbox(tenant: str, identity: str) -> str:
    return f"room.inbox.{_checked(tenant)}.{_checked(identity)}"


def prompt(tenant: str, id_: str) -> str:
    return f"room.prompt.{_checked(tenant)}.{_checked(id_)}"


def checkers(tenant: str, circle: str) -> str:
    return f"room.checkers.{_checked(tenant)}.{_checked(circle)}"


def events(tenant: str, circle: str) -> str:
    return f"room.event.{_checked(tenant)}.{_checked(circle)}"


def changes(tenant: str) -> str:
    return f"room.change.{_checked(tenant)}"


def looking(tenant: str, human: str) -> str:
    return f"room.looking.{_checked(tenant)}.{_checked(human)}"


def _checked(id_: str) -> str:
    if not UUID.fullmatch(id_):
        raise ValueError("only a UUID may go into a subject")
    return id_
