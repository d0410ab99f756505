"""Starting, stopping and calling the daemon, from other processes."""
