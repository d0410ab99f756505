"""Reporting a write that went into quarantine. Nobody has received it, so the command fails."""

from typer import Exit

from bus.contract.artifacts import SavedArtifact
from bus.contract.posts import PostResult
from ops.cli.output import mode, print_json, warn


def exit_if_held(result: PostResult | SavedArtifact, what: str) -> None:
    if not result["quarantined"]:
        return
    if mode.json:
        print_json(result)
    warn(
        f"{what} is held in quarantine as seq {result['seq']}, because it seems to hold a secret "
        f"({', '.join(result['patterns'])}). Nobody gets it unless a moderator releases it. "
        "Send it again without the secret, or see: agent-room moderate"
    )
    raise Exit(1)
