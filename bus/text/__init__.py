"""Cleaning what people write, and putting settings into words."""
