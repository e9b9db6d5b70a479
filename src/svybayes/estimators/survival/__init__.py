"""Cox's and Weibull's models of a time to an event."""
