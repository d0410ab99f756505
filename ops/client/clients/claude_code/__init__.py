"""Claude Code. It gets a plugin, whose hooks wake and guard it."""
