"""The path that every fit takes: sample, target, influence, sandwich, posterior."""

import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from svybayes.adjust import design_sandwich
from svybayes.engine import Sampler, one_blas_thread
from svybayes.engine.progress import watching
from svybayes.engine.threads import in_threads, threads_for
from svybayes.inference.posterior import Posterior, PseudoDraws, refuse_zero_df
from svybayes.inference.reruns import with_reruns
from svybayes.inference.sample import Sample
from svybayes.inference.settings import Settings
from svybayes.inference.target import Target
from svybayes.numerics.arrays import Floats
from svybayes.numerics.seeds import generator


def run(
    settings: Settings,
    sampler: Sampler,
    samples: Sequence[Sample],
    build: Callable[[int, Sample], Target],
) -> tuple[Posterior, ...]:
    """Fit each imputation's sample, given a function from its position and rows to its target."""
    check_df(settings, samples)

    def fitted(number: int) -> Posterior:
        sample = samples[number]
        with one_blas_thread():
            target = build(number, sample)
            label = f"{number}: {_model_of(settings, sample)}"
            rng = generator(settings.seed, target.data_for_seed(sample), label)
            posterior = estimate(target, sample, sampler, rng).readjusted(settings.adjustment)
        if posterior.uses_sampler:
            _, method = posterior.pseudo.get()  # a fit is returned only if its chains converged
            if method == "nuts":
                settings.record_cmdstan()
        return posterior

    if len(samples) == 1:
        return (fitted(0),)
    done: list[Posterior] = []
    with watching(
        lambda: f"{len(done)} of {len(samples)} imputations", sampler.announce, "Fitting"
    ):
        done.append(fitted(0))
        # A sampler uses the cores itself.
        threads = 1 if done[0].uses_sampler else threads_for(len(samples[0].rows), sampler.cores)
        done.extend(in_threads(fitted, range(1, len(samples)), threads))
    return tuple(done)


def _model_of(settings: Settings, sample: Sample) -> str:
    """Spell the model, whatever its columns are called."""
    words = [x for x in re.findall(r"\w+|\S", settings.formula) if x not in sample.columns]
    options = (settings.family, settings.quantile, settings.options.get("link"))
    return str([words, options])


def check_df(settings: Settings, samples: Sequence[Sample]) -> None:
    """Refuse, before any time is spent, a sample that cannot be adjusted for."""
    for sample in samples if settings.adjustment != "none" else ():
        refuse_zero_df(sample.df, sample.counts.used)


def estimate(
    target: Target, sample: Sample, sampler: Sampler, rng: np.random.Generator
) -> Posterior:
    """Find one target's posterior under the default adjustment."""
    seed, sampled = int(rng.integers(2**31)), target.needs_draws or sampler.algorithm == "nuts"
    pseudo = PseudoDraws(partial(_draw, target, sampler, seed))
    if sampled:
        pseudo.get()
    influence = target.influence(sample)
    if target.needs_draws or (sampled and pseudo.get()[1] == "nuts"):
        influence = target.following(influence, *pseudo.get())
        influence = with_reruns(influence, target, sampler, np.random.default_rng([seed, 6]))
    return Posterior(
        model=target.model,
        counts=sample.counts,
        sandwich=design_sandwich(influence, sample.design, sample.rows),
        pseudo=pseudo,
        n_draws=sampler.chains * sampler.draws,
        seed=seed,
        sampled=sampled,
        attached=sample,
    )


def _draw(target: Target, sampler: Sampler, seed: int) -> tuple[Floats, str]:
    with one_blas_thread():
        return target.draw(sampler, np.random.default_rng([seed, 5]))
