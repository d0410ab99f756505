"""`identity rotate` and `identity revoke`."""

from typing import Annotated

from typer import Option

from bus import limits
from bus.access.identity import Kind, fold_name
from bus.contract.circles import Status
from bus.contract.directory import FinishRotation, RevokeToken, RotateToken
from ops.cli.api import Api, signed_in
from ops.cli.issuing import SIGN_IN, hand_over, handover_file, login_arguments
from ops.cli.options import AsJson, Identity, ShowToken
from ops.cli.output import command, line, local_time, show
from ops.common.credentials import save_token, token_file
from ops.common.home import Home
from ops.common.unfinished import attempt


def rotate(
    name: Identity,
    grace: Annotated[
        int, Option(min=0, metavar="SECONDS", help="How long the old tokens still work.")
    ] = limits.GRACE_S,
    show_token: ShowToken = False,
    _json: AsJson = False,
) -> None:
    """Give an identity a new token. Its name, roles and claims stay."""
    home, name = Home.find(), fold_name(name)
    with signed_in() as api:
        me = api.call(Status)
        name = name.removesuffix(f"@{me['tenant']}")
        if "@" in name:
            _let_back_in(api, home, name, show_token=show_token)
            return
        # The old tokens end only once the new one is in its file, so an interruption locks nobody out.
        made = api.call(RotateToken, identity=name, keep_old=True)
        if name == me["name"]:
            file, next_step, show_token = home.login_file, line("This CLI uses it from now on."), False
        elif made["kind"] == Kind.AGENT and not show_token:
            file = token_file(home, name)
            next_step = line("Sessions here use it from now on. For another machine: agent-room machine invite")
        else:
            file = handover_file(home, name, me["tenant"])
            next_step = command(login_arguments(api.url, file), SIGN_IN)
        save_token(home, file, made["token"])
        finished = api.call(FinishRotation, identity=name, token_id=made["token_id"], grace_s=grace)
        made["old_tokens_end_at"] = finished["old_tokens_end_at"]
    ends = f"end at {local_time(made['old_tokens_end_at'])}" if grace else "have ended"
    headline = line((made["name"], "bold"), f" has a new token. Its old ones {ends}.")
    hand_over(made, file, headline, next_step, show_token=show_token)


def _let_back_in(api: Api, home: Home, name: str, *, show_token: bool) -> None:
    """An admin of another tenant, who has no token that works."""
    admin, _, tenant = name.partition("@")
    file = handover_file(home, admin, tenant)
    with attempt(home, f"rotate-{file.name}") as this:
        made = api.call(RotateToken, identity=name, grace_s=0, key=this.key)
        save_token(home, file, made["token"])
    headline = line((name, "bold"), " has a new token.")
    hand_over(made, file, headline, command(login_arguments(api.url, file), SIGN_IN), show_token=show_token)


def revoke(
    name: Identity,
    token_id: Annotated[str | None, Option(metavar="ID", help="Only this one; `identity list` has the ids.")] = None,
    _json: AsJson = False,
) -> None:
    """End an identity's tokens at once. The identity stays."""
    with signed_in() as api:
        done = api.call(RevokeToken, identity=name, token_id=token_id)
    ended = line("Tokens of ", (done["name"], "bold"), f" ended: {done['revoked']}.")
    show(done, ended, command(f"identity rotate {done['name']}", "For a new one:"))
