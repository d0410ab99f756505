"""Git repositories: their names, globs of their files, and what GitHub says about them."""
