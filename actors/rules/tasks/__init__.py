"""The rules for tasks, from the proposal to the sign-off."""
