"""What may happen in a circle. Pure: the clock, randomness and whatever is looked up are passed in."""
