"""What the user says about the groups: their kind, their own weights, and the likelihood."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd

from svybayes.errors import InputError
from svybayes.errors.messages import argument_and_flag, listed, suggestion
from svybayes.estimators.mixed.weights.clustering import of_groups
from svybayes.inference.sample import Sample
from svybayes.numerics.arrays import Bools, Floats, Ints
from svybayes.survey.columns import column

type Weighting = Literal["auto", "double", "unit", "pairwise"]
type GroupWeights = str | Mapping[str, str] | None
type Kind = Literal["sampled", "domains"]
type GroupKinds = Kind | Mapping[str, Kind] | None


@dataclass(frozen=True)
class Scheme:
    """The arguments of `fit` that say how to weight the groups."""

    group_weights: GroupWeights
    weighting: Weighting
    groups_are: GroupKinds = None

    def __post_init__(self) -> None:
        if self.weighting not in (options := get_args(Weighting.__value__)):
            raise InputError(
                f"{argument_and_flag('weighting')} must be one of {listed(options)}, not "
                f"{self.weighting!r}."
            )
        if not isinstance(self.group_weights, str | Mapping | None):
            raise InputError(
                f"{argument_and_flag('group_weights')} must name a column, or one for each level, "
                "as in {'school': 'school_weight', 'district': 'district_weight'}."
            )
        if self.weighting == "unit" and self.group_weights is not None:
            raise InputError(
                "The weighting 'unit' gives the groups no weights. Remove "
                f"{argument_and_flag('group_weights')}."
            )
        stated = self.groups_are
        for kind in stated.values() if isinstance(stated, Mapping) else [stated]:
            if kind is not None and kind not in get_args(Kind.__value__):
                raise InputError(
                    f"{argument_and_flag('groups_are')} must be 'sampled' or 'domains', or one for "
                    f"each grouping, as in {{'school': 'sampled', 'state': 'domains'}}; not "
                    f"{kind!r}."
                )

    def columns(self, sample: Sample, codes: Mapping[str, Ints]) -> dict[str, str]:
        """Give the column of weights for each grouping that has one.

        A lone column belongs to the largest groups within which it is constant.
        """
        if not isinstance(name := self.group_weights, str):
            _refuse_unknown_groupings("group_weights", name or (), codes)
            return dict(name or {})
        weights = _read_weights(sample, name)
        domains = {group for group, kind in self._stated_kinds(codes).items() if kind == "domains"}
        by_size = sorted(codes, key=lambda group: (group in domains, int(codes[group].max())))
        constant = (group for group in by_size if not _varies(weights, codes[group]).any())
        return {next(constant, by_size[-1]): name}

    def kinds(self, groupings: Collection[str], weighted: Collection[str]) -> dict[str, Kind]:
        """Give the kind of each grouping that the user described. The `weighted` were sampled."""
        kinds = self._stated_kinds(groupings)
        for name in weighted:
            if kinds.get(name) == "domains":
                raise InputError(
                    f"Domains count once each, so {name} can have no "
                    f"{argument_and_flag('group_weights')}. Remove them, or call it 'sampled'."
                )
            kinds[name] = "sampled"
        return kinds

    def _stated_kinds(self, groupings: Collection[str]) -> dict[str, Kind]:
        if isinstance(self.groups_are, str):
            return dict.fromkeys(groupings, self.groups_are)
        _refuse_unknown_groupings("groups_are", self.groups_are or (), groupings)
        return {name: kind for name, kind in (self.groups_are or {}).items() if kind}


def stated_weights(sample: Sample, name: str, columns: Sequence[str], codes: Ints) -> Floats:
    """Read each group's own weight from the column `name`."""
    weights = _read_weights(sample, name)
    if (varies := _varies(weights, codes)).any():
        groups = sample.columns[columns[-1]][varies].unique().tolist()
        raise InputError(
            f"The group weight {name!r} varies within {':'.join(columns)} {listed(groups)}. Name "
            "the column of the groups' own weights, and check that no two groups share an id."
        )
    return of_groups(weights, codes)


def _refuse_unknown_groupings(
    argument: str, named: Collection[str], known: Collection[str]
) -> None:
    for name in named:
        if name not in known:
            hint = suggestion(name, list(known), "groups")
            raise InputError(f"{argument_and_flag(argument)} names no group {name!r}. {hint}")


def _read_weights(sample: Sample, name: str) -> Floats:
    values = column(sample.design.frame, name, "group weight").iloc[sample.rows]
    weights = pd.to_numeric(values.astype(object), errors="coerce").to_numpy(np.float64)
    if (bad := ~(np.isfinite(weights) & (weights > 0))).any():
        raise InputError(
            f"The group weight {name!r} must be a positive number in every row of the fit, but "
            f"holds {listed(values[bad].unique().tolist())}. Correct it, or leave those groups "
            "out with a domain."
        )
    return weights


def _varies(weights: Floats, codes: Ints) -> Bools:
    return ~np.isclose(weights, of_groups(weights, codes)[codes], rtol=1e-4, atol=0)
