"""A user's data frame: its kinds, its labels and codes, and one value typed in two ways."""
