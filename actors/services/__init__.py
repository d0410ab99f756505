"""Services that answer requests which belong to no single circle."""
