"""Work that no request starts. It runs on a timer, or follows the events."""
