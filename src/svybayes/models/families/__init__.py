"""The generalised linear models' likelihoods. Each has a twin in ``stan/``."""

from svybayes.models.families.base import Family

__all__ = ["Family"]
