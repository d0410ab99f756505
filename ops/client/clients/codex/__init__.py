"""Codex. It gets the bridge, and the launcher wakes it from outside."""
