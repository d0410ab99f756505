"""The human whom this machine has accepted. Nobody else sees the text of its prompts, or decides them."""

from ops.common.config import read_config
from ops.common.home import Home, read_text
from ops.common.problem import Problem

HOOK_SETTINGS = {"pre_edit", "prompts"}  # as in `preferences.py`, which a waiting hook is too small to load


def accepted_human(home: Home) -> str | None:
    """That human's id."""
    try:
        return read_text(home.human_file).strip() or None
    except (OSError, Problem):
        return None


def deciding_human(home: Home) -> str | None:
    """The same, unless prompts are switched off."""
    return accepted_human(home) if reports_text(home) else None


def reports_text(home: Home) -> bool:
    """A mistake in the config may be an attempt to switch this off, so it counts as one."""
    try:
        config = read_config(home)
    except (OSError, Problem):
        return False
    hooks = config.pop("hooks", {})
    misplaced = any(isinstance(table, dict) and "prompts" in table for table in (config, *config.values()))
    is_sound = isinstance(hooks, dict) and hooks.keys() <= HOOK_SETTINGS and not misplaced
    return is_sound and hooks.get("prompts", True) is True
