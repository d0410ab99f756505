"""`agent-room bridge`: the room's tools over stdio."""
