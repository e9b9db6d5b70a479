"""Area-level models, fitted to a table of direct estimates."""
