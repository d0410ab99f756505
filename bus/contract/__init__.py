"""Every operation of the room, by topic: its request, and the type of its result."""
