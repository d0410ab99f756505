"""The error for what goes wrong on this machine, as opposed to a `Refusal`, which the room gives."""


class Problem(Exception):
    """Something that the user can put right. The message says how, and is all that they see."""


class Unreachable(Problem):
    def __init__(self, url: str) -> None:
        start = "Start it with `agent-room up` on its machine."
        super().__init__(f"Cannot reach the room at {url}. {start} If it has moved, run: agent-room join NEW-ADDRESS")


class NoRoom(Unreachable):
    """Something answers, such as a proxy whose room is away."""

    def __init__(self, url: str, status: int) -> None:
        Problem.__init__(self, f"{url} answered HTTP {status}. Is the room running there? Run: agent-room doctor")


class NoAnswer(Unreachable):
    """It took the connection and went silent, at a point where nothing can have changed."""

    def __init__(self, url: str) -> None:
        way = "It may be frozen or overloaded: look at its log, and try again."
        Problem.__init__(self, f"The room at {url} did not answer. Nothing was changed. {way}")


class NoWayThrough(Unreachable):
    def __init__(self, url: str, proxy: str) -> None:
        where = proxy.rpartition("://")[2].rpartition("@")[2]  # without its password
        way = "Check that the room runs, and the proxy's address and password. To go round the proxy, set NO_PROXY."
        Problem.__init__(self, f"Cannot reach the room at {url} through the proxy {where}. {way}")


class Denied(Problem):
    def __init__(self, url: str) -> None:
        super().__init__(f"The room at {url} does not accept this token. Check the address, or get a new token.")


class Stranger(Denied):
    """The room does not know the token at all, so it was never sent."""

    def __init__(self, url: str) -> None:
        way = "Check the address. An admin gets you a new token with `agent-room invite` or `machine invite`."
        Problem.__init__(self, f"The room at {url} did not issue this token, so it was not sent. {way}")


class Untrusted(Problem):
    """The way to the room is not encrypted, or ends at a certificate that this machine does not accept."""
