"""Calling the room over HTTP and MCP, and checking that it is the right room."""
