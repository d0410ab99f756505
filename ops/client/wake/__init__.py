"""Sleeping until an agent's inbox has something new."""
