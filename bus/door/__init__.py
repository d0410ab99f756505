"""What the agents' door and the humans' door share."""
