"""`[chat]` and `[hooks]` in `config.toml`. Chat is off until it is switched on there, and `pre_edit` is on."""

from dataclasses import dataclass

from bus.refusals import nearest
from ops.client.config import read_config
from ops.client.home import Home
from ops.client.problem import Problem

TABLES = {"chat": ("enabled", "hook_drain"), "hooks": ("pre_edit",)}


@dataclass(frozen=True, slots=True)
class Preferences:
    chat: bool
    hook_drain: bool
    pre_edit: bool


def preferences(home: Home) -> Preferences:
    """A misspelt setting is an error, since its author would rely on a change that was not made."""
    config = read_config(home)
    chat, hooks = (_checked(home, name, config.get(name, {})) for name in TABLES)
    enabled = chat.get("enabled", False)
    return Preferences(enabled, enabled and chat.get("hook_drain", False), hooks.get("pre_edit", True))


def _checked(home: Home, table: str, settings: object) -> dict[str, bool]:
    where, known = f"In {home.config_file},", TABLES[table]
    if not isinstance(settings, dict):
        raise Problem(f"{where} `{table}` is a table. Write `[{table}]`, and under it `{known[0]} = true`.")
    for name, value in settings.items():
        if name not in known:
            elsewhere = [f"It belongs under `[{other}]`." for other, names in TABLES.items() if name in names]
            raise Problem(f"{where} `[{table}]` has no setting `{name}`. {''.join(elsewhere) or nearest(name, known)}")
        if not isinstance(value, bool):
            raise Problem(f"{where} `{name}` in `[{table}]` takes true or false, without quotes.")
    return settings
