"""A paragraph for a paper's methods section, which says what was run."""

from collections.abc import Iterator

from svybayes.answers.description import METHODS, draws_taken
from svybayes.answers.fit import Fit
from svybayes.answers.summaries import check_level
from svybayes.errors import InputError
from svybayes.inference.imputations import IGNORED_TERMS, describe_imputation
from svybayes.models import Model
from svybayes.models.stated import SLOPES, by_key, prior_from_plain
from svybayes.survey import wording

REFERENCES = {
    "Bartlett et al., 2015": "Bartlett JW, Seaman SR, White IR, Carpenter JR. Multiple imputation "
    "of covariates by fully conditional specification: accommodating the substantive model. "
    "Statistical Methods in Medical Research 2015;24(4):462–487.",
    "León-Novelo and Savitsky, 2019": "León-Novelo LG, Savitsky TD. Fully Bayesian estimation "
    "under informative sampling. Electronic Journal of Statistics 2019;13(1):1608–1645.",
    "Savitsky and Srivastava, 2018": "Savitsky TD, Srivastava S. Scalable Bayes under informative "
    "sampling. Scandinavian Journal of Statistics 2018. doi:10.1111/sjos.12312.",
    "Savitsky and Toth, 2016": "Savitsky TD, Toth D. Bayesian estimation under informative "
    "sampling. Electronic Journal of Statistics 2016;10(1):1677–1708.",
    "Williams and Savitsky, 2021": "Williams MR, Savitsky TD. Uncertainty estimation for "
    "pseudo-Bayesian inference under complex sampling. International Statistical Review 2021. "
    "doi:10.1111/insr.12376.",
}


def methods(fit: Fit, level: float = 0.95) -> str:
    """Write a paragraph that says how a model was fitted, and then a line for each work cited."""
    if not isinstance(fit, Fit):
        raise InputError(f"methods describes one regression's fit, not this {type(fit).__name__}.")
    check_level(level)
    sentences = [*_model(fit), *_priors(fit), *_adjustment(fit), *_computation(fit, level)]
    paragraph = " ".join(sentences)
    return "\n\n".join([paragraph, *(x for key, x in REFERENCES.items() if key in paragraph)])


def _model(fit: Fit) -> Iterator[str]:
    settings, rows, described = fit.settings, fit.rows, fit.describe()
    model = f"the Stan program {settings.formula}"
    if isinstance(fit.parameters, Model):
        mixed = "multilevel " * bool(fit.model.formula.varying)
        model = f"a Bayesian {mixed}{fit.model.family.title}, {settings.formula},"
    domain = f" in the domain {described['Domain']}" if "Domain" in described else ""
    counts = [each.counts.used for each in fit.components]
    used = f"{rows.used:,} observations"
    if min(counts) < max(counts):
        used = f"between {min(counts):,} and {max(counts):,} observations, by imputation,"
    yield f"We fitted {model} to {used}{domain}".rstrip(",") + "."
    if hurdle := settings.options.get("hurdle"):
        yield f"Whether the outcome was above zero had the formula {hurdle}."
    if settings.quantile is not None:
        yield f"The model was of the {settings.quantile:g} quantile."
    if rows.incomplete:
        yield f"A further {rows.incomplete:,} with missing values were left out."
    if rows.undecided.rows:
        yield (
            f"The domain leaves out {rows.undecided.rows:,} for whom {rows.undecided.cause} left "
            "its condition unknown."
        )
    steps = wording.steps_in_force(settings.design)
    if rows.zero_weight and wording.has_estimated_weights(steps):
        yield f"A further {rows.zero_weight:,} had no weight, by design or after the steps below."
    yield fit.parameters.weighting_sentence(settings.design)
    yield from wording.sentences(steps)
    for label, text in described.items():
        if label not in ("Model", "Design", "Domain", "Rows", "Draws"):
            yield f"{label}: {text}."


def _priors(fit: Fit) -> Iterator[str]:
    if not isinstance(fit.parameters, Model):
        yield "The priors were the program's own."
    elif stated := by_key(prior_from_plain(fit.settings.prior)):
        each = (f"{x} for {'the slopes' if key == SLOPES else key}" for key, x in stated.items())
        yield f"The priors were {'; '.join(each)}; and otherwise weakly informative."
    elif fit.settings.prior == "flat":
        yield "The coefficients had flat priors."
    else:
        yield "The priors were weakly informative, and scaled to the data."
    if fit.parameters.spline_terms:
        yield "Splines were penalised, with their smoothness estimated."


def _adjustment(fit: Fit) -> Iterator[str]:
    settings, df = fit.settings, min(each.sandwich.df for each in fit.components)
    if settings.adjustment == "none":
        yield "The posterior was not adjusted for the design, so it ignores strata and clusters."
        return
    steps = wording.steps_in_force(settings.design)
    has_replicates = wording.has_replicates(settings.design)
    # The steps have had their own sentences.
    design = settings.design_summary.removesuffix(", ".join(["", *wording.outline(steps)]))
    is_published = settings.adjustment == "half_sample"
    source = "half samples of the PSUs" if is_published else "Taylor linearisation"
    yield (
        f"We adjusted the posterior for the design ({design}) with a sandwich "
        f"variance from {'its replicate weights' if has_replicates else source}"
        f", {'by' if is_published else 'extending'} the published method "
        "(Williams and Savitsky, 2021)."
    )
    if wording.has_estimated_weights(steps):
        how = "took them again in each replicate" if has_replicates else "linearised them too"
        yield f"To allow for the weighting steps' own uncertainty, we {how}."
    if not is_published:
        yield (
            "Priors were weighed against the information in the design, and intervals have t "
            f"tails that allow for its {df:,} degrees of freedom."
        )
        if any(len(each.sandwich.skew_forms) for each in fit.components):
            yield "Where the sampling errors were skewed, intervals were lengthened on one side."


def _computation(fit: Fit, level: float) -> Iterator[str]:
    settings, m = fit.settings, len(fit.components)
    methods = dict.fromkeys(each.made_by for each in fit.components)
    used = " or ".join(METHODS[method] for method in methods)
    if settings.adjustment != "sandwich" or "nuts" in methods or "barycenter" in methods:
        cited = " (Savitsky and Srivastava, 2018)" * ("barycenter" in methods)
        yield f"We took {draws_taken(fit.components):,} draws by {used}{cited}."
    elif list(methods) == ["closed"]:
        yield "The posterior was computed in closed form, by a Laplace approximation."
    else:
        like = ", as Woodruff's interval does for one quantile" * ("inversion" in methods)
        yield f"The posterior was computed by {used}{like}."
    yield from describe_imputation(settings.design, settings.options.get(IGNORED_TERMS, ()))
    if m > 1:
        yield f"Results from {m} {settings.copies} were pooled by Rubin's rules."
    yield (
        f"We report posterior means with equal-tailed {100 * level:g}% credible intervals, from "
        f"svybayes {settings.versions['svybayes']}."
    )
