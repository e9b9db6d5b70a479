"""Statistics beyond means and quantiles: named ones by their influence, any other by replicates."""
