"""A Stan program of the user's own, as a target."""
