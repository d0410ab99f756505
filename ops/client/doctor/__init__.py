"""The checks of `agent-room doctor` and `ping`."""
