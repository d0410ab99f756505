"""What the server and the client both need: the home, its config, its tokens and its sessions."""
