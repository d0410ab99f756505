"""What is checked before each tool call of a session. The daemon runs these checks, or else the hook does."""
