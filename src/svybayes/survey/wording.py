"""Say what was done to a design's weights, from the record of its steps that a saved fit keeps."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from svybayes.survey.weighting.inputs import formula_sides
from svybayes.survey.weighting.margins import read_margins, recorded_totals

type Record = Mapping[str, Any]

_ESTIMATED = ("adjust_nonresponse", "second_phase", "balance")
_METHODS = {"raking": "raking", "linear": "linear regression (GREG)", "logit": "the logit method"}
_POPULATIONS = {
    "ate": "the whole population",
    "att": "the treated population",
    "atc": "the untreated population",
    "ato": "the population in which they overlap",
}


def steps_in_force(settings: Record) -> list[Record]:
    """Give the steps in a design's settings, less those whose weights were later made equal."""
    steps = list(settings.get("steps", []))
    undone = [k for k, step in enumerate(steps) if step["step"] == "with_equal_weights"]
    first = undone[-1] if undone else 0
    return [step for k, step in enumerate(steps) if k >= first or step["step"] == "subset"]


def has_replicates(settings: Record) -> bool:
    """Tell whether a design with these settings takes its variances from replicates."""
    made = any(step["step"] == "with_replicates" for step in settings.get("steps", []))
    return made or settings["replicate_type"] is not None


def outline(records: Sequence[Record]) -> list[str]:
    """Give a few words for each step that changed the weights."""
    return [phrase for record in records if (phrase := _phrase(record))]


def sentences(records: Sequence[Record]) -> list[str]:
    """Give a sentence of a methods paragraph for each step that changed the weights, in order."""
    return [f"We {clause}." for clause in _clauses(records)]


def has_estimated_weights(records: Sequence[Record]) -> bool:
    """Tell whether any step, in any cycle, estimated probabilities or drew a second phase."""
    return any(
        record["step"] in _ESTIMATED or any(map(has_estimated_weights, record.get("steps", [])))
        for record in records
    )


def _phrase(record: Record) -> str:
    match record["step"]:
        case "calibrate":
            margins = (" by ".join(map(repr, each["columns"])) for each in record["margins"])
            return f"calibrated to {' and '.join(margins)} ({record['method']})"
        case "trim":
            return "trimmed"
        case "adjust_nonresponse":
            return "adjusted for nonresponse"
        case "second_phase":
            return "with a second phase"
        case "balance":
            return f"balanced by propensity weights ({record['estimand'].upper()})"
        case "pool_cycles":
            own = dict.fromkeys(phrase for steps in record["steps"] for phrase in outline(steps))
            before = f" (first {', '.join(own)})" if own else ""
            return f"{len(record['cycles'])} cycles pooled{before}"
    return ""


def _clauses(records: Sequence[Record]) -> Iterator[str]:
    """Say what each step did, and in which domain, wherever that has narrowed since the last."""
    narrowed: list[str] = []
    for record in records:
        if record["step"] == "subset":
            narrowed.append(record["label"] or record["condition"])
        elif record["step"] == "pool_cycles":
            yield from _pooling(record)
        elif clause := _clause(record):
            among = f", in the domain ({' and '.join(narrowed)})" if narrowed else ""
            yield clause + among


def _clause(record: Record) -> str:
    match record["step"]:
        case "calibrate":
            return _calibration(record)
        case "trim":
            ends = {"lower": "at least", "upper": "at most"}
            limits = [
                f"{words} {record[end]:,.10g}" for end, words in ends.items() if end in record
            ]
            return f"trimmed the weights to {' and '.join(limits)}, keeping their sum"
        case "adjust_nonresponse":
            condition, terms = formula_sides(record["responded"])
            rate = "the overall weighted response rate"
            if terms is not None:
                model = f"a weighted logistic model on {terms}"
                rate = f"their probabilities of responding, from {model}"
            elif record["classes"]:
                rate = f"the weighted response rates in classes of {_listed(record['classes'])}"
            return (
                f"adjusted for nonresponse by dividing the weights of respondents ({condition}) "
                f"by {rate}"
            )
        case "second_phase":
            chance = "its sampling fraction"
            if record["chance"]:
                chance = f"its known probabilities of selection ({record['chance']})"
            elif record["strata"]:
                chance = f"its sampling fractions in strata of {_listed(record['strata'])}"
            return (
                f"divided the weights of a second-phase sample ({record['selected']}) by {chance}"
            )
        case "balance":
            condition, terms = formula_sides(record["formula"])
            return (
                f"weighted the treated ({condition}) and the untreated so that each stood for "
                f"{_POPULATIONS[record['estimand']]}, by a propensity score from a weighted "
                f"logistic model on {terms}"
            )
    return ""


def _calibration(record: Record) -> str:
    margins = read_margins(recorded_totals(record["margins"]))
    shares = all(margin.whole == 1 for margin in margins)
    text = (
        f"calibrated the weights by {_METHODS[record['method']]} to the population's "
        f"{'shares' if shares else 'totals'} of "
        f"{_listed([' by '.join(m.columns) for m in margins])}"
    )
    if any(each.whole and abs(each.totals.sum() / each.whole - 1) > 1e-6 for each in margins):
        text += " (scaling rounded shares to one sum)"
    if record["bounds"]:
        low, high = record["bounds"]
        limits = f"between {low:g} and {high:g}" if high < 1e300 else f"of at least {low:g}"
        text += f", with factors {limits}{' after rescaling' * record.get('rescale', False)}"
    if household := record.get("household"):
        text += f", keeping one weight for each household ({', '.join(household)})"
    return text


def _pooling(record: Record) -> Iterator[str]:
    cycles, shares = record["cycles"], record["shares"]
    own = [list(_clauses(steps)) for steps in record["steps"]]
    if all(each == own[0] for each in own):
        yield from (f"{clause}, in each cycle" for clause in own[0])
    else:
        for cycle, clauses in zip(cycles, own, strict=True):
            yield from (f"{clause}, in cycle {cycle}" for clause in clauses)
    split = "equal shares"
    if max(shares) - min(shares) > 1e-12:
        split = f"the shares {_listed([f'{share:.3g}' for share in shares])}"
    strata = "strata and PSUs in common" if record["strata"] == "shared" else "independent samples"
    taken = f"{'with' if record['strata'] == 'shared' else 'as'} {strata}"
    columns = ", ".join(dict.fromkeys(filter(None, record["weights"])))
    weights = f"their weights ({columns})" if columns else "them"
    yield f"pooled {len(cycles)} cycles ({_listed(cycles)}) {taken}, giving {weights} {split}"


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
