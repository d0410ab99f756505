"""What a circle is, how each entry changes it, and the turn in which a rule runs."""
