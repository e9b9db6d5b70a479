"""Stan's log densities against SciPy's distributions, and the NumPy derivatives against Stan's."""

from dataclasses import replace

import cmdstanpy
import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import expit, softmax
from statsmodels.tools.numdiff import approx_hess

from svybayes import Normal, Shrinkage, StudentT
from svybayes.engine import compile_program
from svybayes.estimators.families import FAMILIES, prepare
from svybayes.estimators.glm.target import Regression
from svybayes.estimators.quantile.coordinates import non_centred

P = 0.3
LINKS = {"probit": stats.norm.cdf, "cloglog": stats.gumbel_l.cdf, "log": np.exp, "identity": abs}
CASES = [*FAMILIES, "rounded quantile", "share bernoulli", *(f"{x} bernoulli" for x in LINKS)]
SMOOTHING_SHAPE, QUANTILE_RATE, LINK_RATE = 0.25, 0.001, 2.0


def smoothing_rate(target):
    """The documented rate of a spline's precision, which is larger on a link's scale."""
    return {"gaussian": 0.2, "quantile": QUANTILE_RATE}.get(target.model.family.name, LINK_RATE)


def log_prob(program, parameters, data):
    model = cmdstanpy.CmdStanModel(exe_file=compile_program(program))
    with cmdstanpy.disable_logging():
        table = model.log_prob(parameters, data, sig_figs=17)
    return table.iloc[0, 0], table.iloc[0, 1:].to_numpy()


def stan(posterior, theta):
    """Stan's log density and gradient on the unconstrained scale."""
    family = posterior.family
    if family.name == "quantile":
        return stan_quantile(posterior, theta)
    parameters = family.stan_parameters(*posterior.split(theta))
    return log_prob(family.program, parameters, posterior.stan_data())


def members(prior):
    return np.array([each.members for each in prior.penalties], bool).reshape(-1, len(prior.free))


def stan_quantile(posterior, theta):
    """The same for θ alone, from a program with other coordinates and the precisions τ too.

    p(θ) = p(θ, τ) / p(τ | θ) at any τ. At τ's conditional mean the gradients agree as well.
    """
    penalised = members(posterior.prior)
    shape = SMOOTHING_SHAPE + penalised.sum(axis=1) / 2
    rate = QUANTILE_RATE + penalised @ theta[:-1] ** 2 / 2
    tau = shape / rate
    posterior = posterior.with_prior(precisions=tau)
    # An arbitrary normal approximation, since it must not matter.
    root = np.random.default_rng(3).normal(size=(len(theta), 2 * len(theta)))
    covariance = np.linalg.inv(root @ root.T + np.diag(np.append(posterior.prior.penalty, 0)))
    given = non_centred(posterior, theta, covariance)
    data = given.data | {"pull": root[:-1, 0]}
    density, gradient = log_prob("quantile", given.start, data)

    multiplier = (data["information"] + posterior.prior.penalty) ** -0.5
    slope = -np.expm1(-QUANTILE_RATE * tau)  # of τ by the smoothness, up to a constant
    density -= np.log(multiplier).sum() + np.log(slope).sum()
    density -= stats.gamma(shape, scale=1 / rate).logpdf(tau).sum()
    by_beta = np.linalg.solve(given.basis.T, gradient[len(tau) : -1] / multiplier)
    return density, np.append(by_beta, gradient[-1])


def partial_likelihood(y, eta, weights):
    """Cox's, by Efron's rule, one event time after another."""
    (entry, time, event, stratum), total = y.T, weights @ (y[:, 2] * eta)
    for t, s in set(zip(time[event == 1], stratum[event == 1], strict=True)):
        risks = weights * np.exp(eta) * (stratum == s) * (entry < t) * (t <= time)
        tied = (risks > 0) & (time == t) & (event == 1)
        gone = np.arange(tied.sum()) / tied.sum() * risks[tied].sum()
        total -= weights[tied].mean() * np.log(risks.sum() - gone).sum()
    return total


def laplace(y, location, scale):
    kappa = np.sqrt(P / (1 - P))
    return stats.laplace_asymmetric(kappa, location, scale / np.sqrt(P * (1 - P))).logpdf(y)


def log_likelihoods(case, y, eta, aux):
    """Each row's log-likelihood in the user's units, from nothing of the library's."""
    first, rows = eta[:, 0], np.arange(len(y))
    match case:
        case "gaussian":
            return stats.norm(first, aux).logpdf(y)
        case "bernoulli":
            return stats.bernoulli(expit(first)).logpmf(y)
        case "share bernoulli":
            return y * np.log(expit(first)) + (1 - y) * np.log(expit(-first))
        case "probit bernoulli" | "cloglog bernoulli":
            return stats.bernoulli(LINKS[case.split()[0]](first)).logpmf(y)
        case "log bernoulli" | "identity bernoulli":  # the integral of (y - mean) / variance
            logged = case == "log bernoulli"

            def score(t):
                eta = -1 * logged + t * (first + logged)
                mean = np.exp(eta) if logged else eta
                held = np.clip(mean, *((0, 0.9) if logged else (0.01, 0.99)))
                return (y - mean) * (first + logged) / ((1 - held) * (1 if logged else held))

            return integrate.quad_vec(score, 0, 1, epsabs=1e-8, epsrel=1e-10)[0]
        case "hurdle_poisson" | "hurdle_negative_binomial" | "hurdle_gamma":
            own = case.removeprefix("hurdle_")
            amount = log_likelihoods(own, y + (y == 0), eta, aux)
            if own != "gamma":
                amount -= np.log1p(-np.exp(log_likelihoods(own, 0 * y, eta, aux)))
            return stats.bernoulli(expit(eta[:, 1])).logpmf(y > 0) + amount * (y > 0)
        case "weibull":
            times, (entry, time, event) = stats.weibull_min(1 / aux, scale=np.exp(first)), y.T
            return np.where(event, times.logpdf(time), times.logsf(time)) - times.logsf(entry)
        case "poisson":
            return stats.poisson(np.exp(first)).logpmf(y)
        case "negative_binomial":
            return stats.nbinom(aux**-2, 1 / (1 + aux**2 * np.exp(first))).logpmf(y)
        case "gamma":
            return stats.gamma(aux**-2, scale=aux**2 * np.exp(first)).logpdf(y)
        case "ordinal":
            edges, code = np.r_[-np.inf, 0, np.cumsum(aux), np.inf], y.astype(int)
            return np.log(expit(edges[code + 1] - first) - expit(edges[code] - first))
        case "categorical":
            return np.log(softmax(np.c_[0 * first, eta], axis=1)[rows, y.astype(int)])
        case "quantile":
            return laplace(y, first, aux)
        case "rounded quantile":  # averaged over the ten units that each value stands for
            shifts = np.linspace(-5, 5, 4001)
            return (
                integrate.trapezoid(laplace(y + shifts[:, None], first, aux), shifts, axis=0) / 10
            )


@pytest.fixture(scope="module", params=CASES)
def case(request, survey, bind, outcome_of):
    """A model with weights, a factor, a spline, a stated prior and an offset."""
    name = request.param.split()[-1]
    frame = survey.iloc[:120]
    if request.param == "rounded quantile":
        frame = frame.assign(quantile=frame["quantile"].round(-1))
    if request.param == "share bernoulli":
        frame = frame.assign(bernoulli=frame["share"])
    formula = f"{outcome_of(name)} ~ g + s(x, knots=3) + offset(log(exposure))"
    formula += " + strata(bernoulli)" * (name == "cox")
    link = next((x for x in LINKS if x in request.param.split()), None)
    model, matrices, y = bind(formula, frame, name, P if name == "quantile" else None, link)
    term = next(x for x in model.coefficients if x.endswith("g[T.b]"))
    target = prepare(model, matrices, y, frame["w"].to_numpy(float), {term: Normal(0.3, 0.7)})
    rng = np.random.default_rng(2)
    points = target.mode + 0.1 * rng.normal(size=(3, len(target.mode)))
    return request.param, model, matrices[0], y, target, points


def test_stan_has_the_weighted_log_density(case):
    name, model, matrix, y, target, points = case
    prior, count = target.posterior.prior, model.n_coefficients

    def expected(theta):
        natural = target.scale.to_natural(theta)
        eta = matrix.values @ natural[:count].reshape(-1, len(matrix.names)).T
        eta, weights = eta + matrix.offset[:, None], target.posterior.weights
        if name == "cox":
            total = partial_likelihood(y, eta[:, 0], weights)
        else:
            total = weights @ log_likelihoods(name, y, eta, np.exp(natural[count:]))
        beta, log_aux, free = theta[:count], theta[count:], prior.free
        covariance = np.linalg.inv(prior.precision[np.ix_(free, free)])
        # Normals that share a Gamma(a, b) precision are a t with 2a degrees of freedom.
        mixed = stats.multivariate_t(
            shape=smoothing_rate(target) / SMOOTHING_SHAPE * np.eye(3), df=2 * SMOOTHING_SHAPE
        )
        return (
            total
            + stats.multivariate_normal(prior.location[free], covariance).logpdf(beta[free])
            + sum(mixed.logpdf(beta[curve]) for curve in members(prior))
            + np.sum(stats.expon.logpdf(np.exp(log_aux)) + log_aux)
        )

    found = [stan(target.posterior, theta)[0] for theta in points]
    np.testing.assert_allclose(np.diff(found), np.diff([*map(expected, points)]), atol=1e-5)
    ours = target.posterior.log_densities(points)
    np.testing.assert_allclose(np.diff(ours), np.diff(found), atol=1e-7)


def test_stan_has_t_and_shrinkage_priors_and_one_on_sigma(survey, bind):
    model, matrices, y = bind("gaussian ~ x + g", survey, "gaussian")
    prior = {"x": StudentT(3, 1, 2), "g": Shrinkage(0.3), "sigma": StudentT(4, 5, 20)}
    weights = survey["w"].to_numpy(float)
    target = Regression.prepare(model, matrices, y, weights, prior, takes_scale_prior=True)
    points = target.mode + 0.1 * np.random.default_rng(2).normal(size=(3, 5))
    points[:, 0] = points[0, 0]  # the one direction that keeps the default prior

    def expected(theta):
        *beta, log_sigma = target.scale.to_natural(theta)
        rows = stats.norm.logpdf(y, matrices[0].values @ beta, np.exp(log_sigma))
        shrunk = stats.multivariate_t(shape=(0.3 * target.scale.unit) ** 2 * np.eye(2), df=1)
        priors = stats.t.logpdf([beta[1], np.exp(log_sigma)], [3, 4], [1, 5], [2, 20]).sum()
        return target.posterior.weights @ rows + priors + shrunk.logpdf(beta[2:]) + log_sigma

    found = [stan(target.posterior, theta)[0] for theta in points]
    np.testing.assert_allclose(np.diff(found), np.diff([*map(expected, points)]), atol=1e-6)
    np.testing.assert_allclose(np.diff(target.posterior.log_densities(points)), np.diff(found))


def test_gradient_and_scores_are_stans(case):
    _, model, _, _, target, points = case
    theta, posterior = points[0], target.posterior
    # Given the coefficients, the t's gradient is a normal's at the precision's conditional mean.
    penalised = members(posterior.prior)
    roughness = penalised @ theta[: model.n_coefficients] ** 2
    smoothing = (SMOOTHING_SHAPE + penalised.sum(axis=1) / 2) / (
        smoothing_rate(target) + roughness / 2
    )
    posterior = posterior.with_prior(precisions=smoothing)
    gradient = stan(posterior, theta)[1]
    np.testing.assert_allclose(posterior.expansion(theta)[1], gradient, atol=1e-8)

    of_prior = stan(replace(posterior, weights=1e-20 * posterior.weights), theta)[1]
    total = posterior.weights @ posterior.scores(theta)
    np.testing.assert_allclose(total, gradient - of_prior, atol=1e-8)


@pytest.mark.parametrize(
    ("family", "link"),
    [
        (name, link.name)
        for name, each in FAMILIES.items()
        for link in each.links
        if name != "quantile"
    ],
)
def test_curvature_is_the_negative_hessian(family, link, survey, bind, outcome_of):
    bound = bind(f"{outcome_of(family)} ~ g + s(x, knots=2)", survey, family, link=link)
    target = prepare(*bound, survey["w"].to_numpy(float), "default")
    posterior, away = target.posterior, target.mode + 0.1
    hessian = approx_hess(away, lambda theta: posterior.expansion(theta)[0])
    np.testing.assert_allclose(posterior.expansion(away)[2], -hessian, rtol=1e-4, atol=1e-2)
    gradient = posterior.expansion(target.mode)[1]
    assert gradient @ target.metric @ gradient < 0.001**2


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "cox"])
def test_merging_identical_rows_leaves_the_density_unchanged(family, survey, target_of, outcome_of):
    frame = survey.assign(**{family: np.ceil(survey.get(family, 0))})
    target = target_of(f"{outcome_of(family)} ~ g", frame, family)
    merged, apart = target.posterior.merged(), target.posterior
    assert len(merged.y) < len(apart.y) / 2
    theta = target.mode + 0.05
    np.testing.assert_allclose(np.hstack(stan(merged, theta)), np.hstack(stan(apart, theta)))


def test_negative_binomial_keeps_its_precision_at_the_poisson_limit(survey, target_of):
    target = target_of("poisson ~ x", survey, "negative_binomial")
    beta = target.mode[:-1]
    far, farther = (stan(target.posterior, np.r_[beta, log_cv])[0] for log_cv in (-14, -16))
    assert far - farther == pytest.approx(2, abs=1e-4)  # all that is left is the Jacobian
