"""Editing another program's config file, and keeping all else in it as it is."""
