"""A folder for each kind of model, with its target, its result's own methods and its saved form."""
