"""The numerical methods of mixed models, on plain arrays."""
