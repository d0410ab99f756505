"""`agent-room hook`: what Claude Code and git run."""
