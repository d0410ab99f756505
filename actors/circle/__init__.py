"""Running circles: the mailroom hands each command to its circle's actor, which decides and commits it."""
