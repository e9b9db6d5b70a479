"""The benchmark's tables. To time something more, add a row."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from bench.measure import HERE, Job


@dataclass(frozen=True)
class Row:
    """Our job beside some others, of which the fastest counts.

    With `memory`, their peak memory is compared as well as their time.
    """

    work: str
    ours: Job
    others: tuple[Job, ...] = ()
    memory: bool = field(default=False, kw_only=True)


def terms(count: int) -> str:
    """Give the right side of a formula on the first predictors."""
    return " + ".join(f"x{j}" for j in range(count))


X10, X14, X20 = terms(10), terms(14), terms(20)


def ours(data: str, formula: str, family: str = "bernoulli", more: str = "") -> Job:
    """Make the design, fit a model and summarise it."""
    code = f"fit({formula!r}, {family!r}, {more}).summary()"
    return Job("svybayes", data, code, checked="x0" in formula and family != "categorical")


def svy(data: str, y: str, right: str, family: str = "binomial", link: str = "logit") -> Job:
    """Do the same with svy."""
    code = f"design().glm.fit({y!r}, x={right.split(' + ')}, family={family!r}, link={link!r})"
    return Job("svy", data, code, name="`svy`", checked=True)


def r(data: str, code: str, checked: bool = False) -> Job:
    """Run R code, which is named for the function that it starts with."""
    package, _, function = code.partition("(")[0].rpartition("::")
    setup = f"loadNamespace('{package}')" if package else ""
    return Job("R", data, code, setup, f"`{function}`", checked)


def svyglm(data: str, formula: str, family: str = "quasibinomial()") -> Job:
    """Do the same with R's survey package."""
    return r(data, f"svyglm({formula}, design(), family = {family})", "x0" in formula)


def _logistic(data: str, right: str) -> tuple[Job, tuple[Job, ...]]:
    return ours(data, f"y ~ {right}"), (svy(data, "y", right), svyglm(data, f"y ~ {right}"))


def _growth(work: str, larger: Job, smaller: str) -> Row:
    return Row(work, larger, (replace(larger, data=smaller, name="a tenth as many"),), memory=True)


def _answer(work: str, code: str) -> Row:
    fit = ours("wide_100000", formula := f"y ~ {X10} + C(state)")
    answer = Job("svybayes", fit.data, code, f"f = fit({formula!r})")
    return Row(work, answer, (replace(fit, name="the fit"),))


def _command(work: str, file: str, options: str, r_code: str) -> Row:
    script = Job("command", file, f'Rscript -e "suppressMessages(library(survey)); {r_code}"')
    command = Job("command", file, f"svybayes fit {file} --formula {options}")
    return Row(work, command, (replace(script, name="R"),) if r_code else ())


def _beside_closed_form(work: str, job: Job) -> Row:
    """Set a sparse fit beside the same fit, stopped at its closed form."""
    setup = "from unittest.mock import patch; from svybayes.adjust.refinement import Refined"
    stop = "patch('svybayes.estimators.glm.exact.Exact.__call__', lambda _, x: Refined(x.estimate))"
    closed = Job("svybayes", job.data, f"{stop}(lambda: {job.code})()", setup, "its closed form")
    return Row(work, job, (closed,))


def _with_replicates(frame: str = "d") -> str:
    return f"sb.Design({frame}, 'weight', replicates=r'rep\\d+', replicate_type='bootstrap')"


def _beside_svy(work: str, data: str, predictors: str) -> Row:
    return Row(work, ours(data, f"y ~ {predictors}"), (svy(data, "y", predictors),), memory=True)


_REPLICATED = ours("replicates_80", f"y ~ {X10}", more=f"on={_with_replicates()}")
_GROUPS = Job("svybayes", "groups_3000", "sb.mean('x0', design(), by='group').summary()")
_POOLED = Job(
    "svybayes",
    "cycles_20",
    "sb.mean('x0', sb.pool_cycles(cycles, strata='distinct')).summary()",
    "cycles = [d[first : first + 25_000] for first in range(0, len(d), 25_000)]; "
    f"cycles = [{_with_replicates('each')} for each in cycles]",
)
_SVY_REPLICATES = "svy.RepWeights(method='bootstrap', prefix='rep', n_reps=80)"
_NHANES, _NHANES_PEERS = _logistic("nhanes", X14)
_MILLION = ours("rows_1000000", f"y ~ {X20}")
_STATES = ours("wide_30000", "rare ~ C(state) * sex")
_STATES_BY_NUTS = replace(
    ours(_STATES.data, "rare ~ C(state) * sex", more="algorithm='nuts'"),
    setup="fit('y ~ x0', on=sb.Design(d[:500], 'weight'), algorithm='nuts')",  # it compiles
    name="our NUTS",
)
_POSTSTRATIFIED = Job(
    "svybayes",
    "counties",
    "f.poststratify(cells, by='state')",
    "f = fit('y ~ (1 | kind) + (1 | state) + (1 | county)'); "
    "cells = pd.MultiIndex.from_product([range(3000), range(60)], names=['county', 'kind']); "
    "cells = cells.to_frame(index=False).assign(state=lambda rows: rows['county'] // 60); "
    "f.poststratify(cells[:60])",  # it draws the effects
)
_REFUSED = Job(
    "svybayes",
    _GROUPS.data,
    "TestCase().assertRaisesRegex(sb.InputError, 'degrees of freedom', means.joint_test, 'group')",
    "from unittest import TestCase; "
    "means = sb.mean('x0', design(), by='group', domain='group < 2000')",
)

CHIEF = [
    _beside_svy("Logistic, 1,000,000 rows × 20", _MILLION.data, X20),
    _beside_svy("Logistic, 100,000 rows × 20", "rows_100000", X20),
    _beside_svy("Logistic, 600,000 rows × 14 skewed predictors", "skewed", X14),
    Row(
        "A mean with 80 replicate weights, 1,000,000 rows",
        Job("svybayes", "replicated_1000000", f"sb.mean('x0', {_with_replicates()}).summary()"),
        (
            Job(
                "svy",
                "replicated_1000000",
                f"svy.Sample(d, svy.Design(wgt='weight', rep_wgts={_SVY_REPLICATES}))"
                ".estimation.mean('x0', method='replication')",
                name="`svy`",
            ),
        ),
        memory=True,
    ),
    Row(
        "Means of 3,000 groups, 40,000 rows",
        _GROUPS,
        (Job("svy", _GROUPS.data, "design().estimation.mean('x0', by='group')", name="`svy`"),),
    ),
    Row("NHANES, 15 coefficients, a rare outcome", _NHANES, _NHANES_PEERS[:1]),
    Row("The same, beside R", _NHANES, _NHANES_PEERS[1:]),
    Row(
        "The same, with a level of 20 rows and 2 events",
        ours("nhanes", f"y ~ {X14} + level"),
        (replace(_NHANES, name="without the level"),),
    ),
    Row(
        "50 states × sex, 30,000 rows, a 2% outcome",
        _STATES,
        (svyglm(_STATES.data, "rare ~ factor(state) * sex"),),
    ),
    _beside_closed_form("The 50 states, beside the closed form", _STATES),
    Row("The 50 states, beside NUTS", _STATES, (_STATES_BY_NUTS,)),
    _beside_closed_form("200 coefficients on 200 events", ours("slopes", f"y ~ {terms(199)}")),
    Row(
        "Logistic spline, 50,000 rows",
        ours("wide_50000", "waving ~ s(u)"),
        (
            r(
                "wide_50000",
                "mgcv::gam(waving ~ s(u), quasibinomial(), d, weight, method = 'REML')",
            ),
        ),
    ),
    _answer("Marginal effects of 50 levels, 100,000 rows", "f.marginal_effects('state')"),
    _answer("Predictions for 100,000 rows", "f.predict(d)"),
    Row("`poststratify`, a mixed model on 180,000 cells", _POSTSTRATIFIED),
    Row("Refusing a joint test of 2,000 groups", _REFUSED),
    _command(
        "NSDUH, the whole command",
        "dat14.rda",
        "'CIGMON ~ AMDEY2_U' --family bernoulli --domain 'CATAG6 > 1' "
        "--weights ANALWT_C --strata VESTR --psu VEREP",
        "d <- get(load('dat14.rda')); "
        "s <- svydesign(~VEREP, strata = ~VESTR, weights = ~ANALWT_C, data = d, nest = TRUE); "
        "summary(svyglm(CIGMON ~ AMDEY2_U, subset(s, CATAG6 > 1), family = quasibinomial()))",
    ),
    _growth("1,000,000 rows", _MILLION, "rows_100000"),
    _growth("20,000 PSUs", replace(_MILLION, data="psus_20000"), "psus_2000"),
    _growth("800 replicate weights", replace(_REPLICATED, data="replicates_800"), "replicates_80"),
    _growth("3,000 groups", _GROUPS, "groups_300"),
    _growth("Pooling 20 cycles of 25,000 rows with 80 replicate weights", _POOLED, "cycles_2"),
]


def _by_size(rows: int) -> Iterator[Row]:
    """Give the work that is timed at every size. R is left out where it would take minutes."""
    data, small = f"wide_{rows}", rows <= 10_000

    def glm(work: str, y: str, family: str, theirs: tuple[str, str], in_r: str = "") -> Row:
        peers = [svy(data, y, X10, *theirs)] + [svyglm(data, f"{y} ~ {X10}", in_r)] * bool(in_r)
        return Row(work, ours(data, f"{y} ~ {X10}", family), tuple(peers[: 1 + small]))

    def described(work: str, code: str, in_svy: str, in_r: str) -> Row:
        peers = Job("svy", data, f"design().{in_svy}", name="`svy`"), r(data, in_r)
        return Row(work, Job("svybayes", data, code), peers[: 1 + small])

    yield glm("Linear", "normal", "gaussian", ("gaussian", "identity"), "gaussian()")
    yield glm("Logistic", "y", "bernoulli", ("binomial", "logit"), "quasibinomial()")
    yield glm("Poisson", "count", "poisson", ("poisson", "log"), "quasipoisson()")
    yield glm("Negative binomial", "count", "negative_binomial", ("negative_binomial", "log"))
    yield glm("Gamma", "cost", "gamma", ("gamma", "log"), "Gamma('log')")
    olr = r(data, f"svyolr(factor(grade) ~ {X10}, design())", checked=True)
    yield Row("Ordinal", ours(data, f"grade ~ {X10}", "ordinal"), (olr,) * small)
    yield Row("Multinomial", ours(data, f"grade ~ {X10}", "categorical"))
    cox = r(data, f"svycoxph({(lives := f'Surv(time, dead) ~ {X10}')}, design())", checked=True)
    yield Row("Cox", ours(data, lives, "cox"), (cox,) * small)
    gam = r(data, "mgcv::gam(wave ~ s(u), data = d, weights = weight, method = 'REML')")
    yield Row("Linear spline", ours(data, "wave ~ s(u)", "gaussian"), (gam,) * small)
    yield Row("Median spline", ours(data, "wave ~ s(u)", "quantile"))
    for work, y, family, call in (
        ("Linear mixed model", "normal", "gaussian", "lmer({}, d, weights = weight)"),
        ("Logistic mixed model", "y", "bernoulli", "glmer({}, d, binomial())"),
    ):
        formula = f"{y} ~ x0 + x1 + (1 | psu)"
        peer = r(data, f"lme4::{call.format(formula)}")
        yield Row(work, ours(data, formula, family), (peer,) * (small or family == "gaussian"))
    yield described(
        "Mean",
        "sb.mean('normal', design()).summary()",
        "estimation.mean('normal')",
        "svymean(~normal, design())",
    )
    yield described(
        "Means of 50 groups",
        "sb.mean('normal', design(), by='state').summary()",
        "estimation.mean('normal', by='state')",
        "svyby(~normal, ~state, design(), svymean)",
    )
    yield described(
        "Two-way table, with its test",
        "sb.crosstab('grade', 'sex', design()).summary()",
        "categorical.tabulate('grade', 'sex')",
        "svychisq(~grade + sex, design())",
    )


BY_SIZE = {rows: list(_by_size(rows)) for rows in (1000, 10_000, 100_000)}


def _from_csv(rows: int, more: Literal["", "--out outRUN"] = "") -> Row:
    file = f"wide_{rows}.csv"
    return _command(
        f"The command on a CSV file of {rows:,} rows" + ", with its report" * bool(more),
        file,
        f"'y ~ {X10}' --family bernoulli --weights weight --strata stratum --psu psu {more}",
        f"s <- svydesign(~psu, strata = ~stratum, weights = ~weight, data = read.csv('{file}')); "
        f"summary(svyglm(y ~ {X10}, s, family = quasibinomial()))" * (not more),
    )


_SMALL = ours("wide_10000", f"y ~ {X10}")
_WITH_GAPS = [*(f"x{j}" for j in range(8)), "C(x8)", "C(x9)"]
_IMPUTED = Job(
    "svybayes", "gaps_5000", f"sb.impute(design(), {_WITH_GAPS}, 20, cores=1, progress=False)"
)
# Matching is quicker than mice's default for factors, and it makes 5 sweeps to our 10.
_MICE = r(
    "gaps_5000",
    "mice::mice(transform(d[paste0('x', 0:9)], x8 = factor(x8), x9 = factor(x9)), m = 20, "
    "method = 'pmm', printFlag = FALSE)",
)
_PROGRAM = (
    f"sb.fit_stan({str(HERE / 'logistic.stan')!r}, lambda rows: {{'N': len(rows), 'K': 10, "
    "'X': rows.filter(regex='^x'), 'y': rows['y'].astype(int)}, design(), cores=1, "
    "progress=False).summary()"
)


def _measures(rows: int) -> Iterator[Row]:
    """Time the named measures, and a function of the user's.

    R's survey package has an error for most of them only by replicates: here, Fay's 128. Those are
    slow, so R is left out of the larger size.
    """
    data = f"wide_{rows}"

    def row(work: str, code: str, in_r: str, in_svy: str = "") -> Iterator[Row]:
        job, work = Job("svybayes", data, f"{code}.summary()"), f"{work}, {rows:,} rows"
        yield Row(work, job, (r(data, in_r),) * (rows <= 10_000))
        if in_svy:
            peer = Job("svy", data, f"design().estimation.{in_svy}", name="`svy`")
            yield Row("The same, beside `svy`", job, (peer,))

    def replicated(body: str, before: str = "") -> str:
        fay = "as.svrepdesign(design(), 'Fay', fay.rho = 0.3)"
        return f"withReplicates({fay}, local({{{before}function(w, d) {{{body}}}}}))"

    ranked = "o <- order(d$cost); y <- d$cost[o]; "
    yield from row(
        "A standard deviation",
        "sb.sd('cost', design())",
        "svyvar(~cost, design())",
    )
    yield from row(
        "A correlation",
        "sb.correlation(['cost', 'x0'], design())",
        replicated("cov.wt(cbind(d$cost, d$x0), w, cor = TRUE)$cor[1, 2]"),
        "corr(('cost', 'x0'))",
    )
    yield from row(
        "Gini's index",
        "sb.inequality('cost', design())",
        replicated("p <- w[o] / sum(w); sum(p * y * (2 * cumsum(p) - p)) / sum(p * y) - 1", ranked),
    )
    yield from row(
        "A relative poverty rate",
        "sb.poverty('cost', design(), relative=0.6)",
        replicated("p <- w[o] / sum(w); sum(p[y < 0.6 * y[which.max(cumsum(p) >= 0.5)]])", ranked),
    )
    yield from row(
        "A function of the rows",
        "sb.statistic(lambda rows, w: w @ rows['cost'] / w.sum(), design(), progress=False)",
        replicated("sum(w * d$cost) / sum(w)"),
    )


def _estimated_weights(rows: int) -> Iterator[Row]:
    """Time each weighting step with a mean after it.

    R allows for a weights' model only by fitting it again in each replicate, here 200 of them.
    That is slow, so R is left out of the larger size.
    """
    data, right = f"wide_{rows}", "x0 + x1 + x2"

    def row(work: str, code: str, in_r: str, name: str) -> Row:
        peer = replace(r(data, in_r), setup="", name=f"`{name}`")
        job = Job("svybayes", data, f"{code}.summary()")
        return Row(f"{work}, {rows:,} rows", job, (peer,) * (rows <= 1000))

    def replicated(estimate: str) -> str:
        model = f"glm.fit(model.matrix(~ {right}, d), d$y, w / mean(w), family = quasibinomial())"
        return (
            "withReplicates(as.svrepdesign(design(), 'JKn'), function(w, d) "
            f"{{p <- {model}$fitted.values; {estimate}}})"
        )

    treated = "weighted.mean(d$normal, w * d$y / p)"
    yield row(
        "A response model",
        f"sb.mean('normal', design().adjust_nonresponse('y ~ {right}'))",
        replicated(treated),
        "withReplicates",
    )
    yield row(
        "Propensity weights",
        f"sb.mean('normal', design().balance('y ~ {right}'), by='y')",
        replicated(f"c({treated}, weighted.mean(d$normal, w * (1 - d$y) / (1 - p)))"),
        "withReplicates",
    )
    yield row(
        "A second phase",
        "sb.mean('normal', sb.Design(d.assign(one=1), 'one').second_phase('y', strata='sex'))",
        "svymean(~normal, twophase(list(~1, ~1), strata = list(NULL, ~sex), subset = ~I(y == 1), "
        "data = d, method = 'approx'))",
        "twophase",
    )


def _comparisons(rows: int) -> Iterator[Row]:
    """Time what is derived from fits, the fits included.

    R has their errors only by fitting the models again in each of Fay's 128 replicates.
    """
    data = f"wide_{rows}"

    def row(work: str, code: str, in_r: str) -> Row:
        fay = "as.svrepdesign(design(), 'Fay', fay.rho = 0.5)"
        peer = r(data, f"withReplicates({fay}, function(w, d) {{{in_r}}})")
        return Row(f"{work}, {rows:,} rows", Job("svybayes", data, code), (peer,))

    def logistic(columns: str) -> str:
        return f"glm.fit(cbind(1, {columns}), d$y, w / mean(w), family = quasibinomial())"

    def linear(y: str, columns: str) -> str:
        return f"lm.wfit(cbind(1, {columns}), d${y}, w)$coefficients"

    yield row(
        "Two models together",
        "sb.together({'a': fit('y ~ x0'), 'b': fit('y ~ x0 + x1')}).contrast('a.x0 - b.x0')",
        f"{logistic('d$x0')}$coefficients[2] - {logistic('d$x0, d$x1')}$coefficients[2]",
    )
    yield row(
        "Mediation",
        "sb.mediation(fit('x1 ~ sex', 'gaussian'), fit('normal ~ sex + x1', 'gaussian'), 'sex')"
        ".summary()",
        f"b <- {linear('normal', 'd$sex, d$x1')}; c(b[2], b[3] * {linear('x1', 'd$sex')}[2])",
    )
    yield row(
        "An attributable fraction",
        "fit('y ~ sex + x0').attributable_fraction({'sex': 0})",
        f"m <- {logistic('d$sex, d$x0')}; b <- m$coefficients; "
        "1 - sum(w * plogis(b[1] + b[3] * d$x0)) / sum(w * m$fitted.values)",
    )
    yield row(
        "The AUC",
        "fit('y ~ x0 + x1').performance()",
        f"o <- order({logistic('d$x0, d$x1')}$fitted.values); y <- d$y[o]; v <- w[o]; "
        "sum(v * y * cumsum(v * (1 - y))) / sum(v * y) / sum(v * (1 - y))",
    )


_CROSSED = "normal ~ x0 + (1 | person) + (1 | rater)"

OTHERS = [
    *_comparisons(10_000),
    *_measures(10_000),
    *_measures(100_000),
    *_estimated_weights(1000),
    *_estimated_weights(100_000),
    Row(
        "80 replicate weights, 20,000 rows",
        _REPLICATED,
        (
            r(
                "replicates_80",
                f"svyglm(y ~ {X10}, svrepdesign(data = d, weights = ~weight, "
                "repweights = 'rep[0-9]+', type = 'bootstrap'), family = quasibinomial())",
                checked=True,
            ),
        ),
    ),
    Row("`impute`, 5,000 rows, 10 columns, 20 times", _IMPUTED, (_MICE,)),
    _growth("`impute`, 50,000 rows", replace(_IMPUTED, data="gaps_50000"), "gaps_5000"),
    Row(
        "20 imputations, 10,000 rows",
        ours(_SMALL.data, f"y ~ {X10}", more="on=[design() for _ in range(20)]"),
        (replace(_SMALL, name="one"),),
    ),
    Row(
        "Crossed effects, 1,000 × 970, 10,000 rows",
        ours("crossed_1000", _CROSSED, "gaussian", "groups_are={'rater': 'domains'}"),
        (r("crossed_1000", f"lme4::lmer({_CROSSED}, d, weights = weight)"),),
    ),
    Row("Median spline, 15 rows", ours("wide_15", "wave ~ s(u)", "quantile")),
    _answer("A contrast, 100,000 rows", "f.contrast('x0 - x1')"),
    _answer("A joint test of 49 coefficients", "f.joint_test('C(state)')"),
    _answer("A curve", "f.curve('x0')"),
    _answer("Means of 50 groups, from a fit", "f.means('state')"),
    *(
        Row(
            f"Unadjusted draws, {work}",
            Job("svybayes", data, f"fit({formula!r}, {family!r}).unadjusted_draws"),
            (
                Job(
                    "svybayes",
                    data,
                    f"fit({formula!r}, {family!r}, algorithm='nuts')",
                    f"fit({formula!r}, {family!r}, sb.Design(d[:500], 'weight'), algorithm='nuts')",
                    "our NUTS",
                ),
            ),
        )
        for work, data, formula, family in (
            ("logistic, 10,000 rows", "wide_10000", f"y ~ {X10}", "bernoulli"),
            ("median spline, 10,000 rows", "wide_10000", "wave ~ s(u)", "quantile"),
        )
    ),
    Row("`fit_stan`, logistic, 1,000 rows", Job("svybayes", "wide_1000", _PROGRAM, _PROGRAM)),
    *map(_from_csv, (1000, 10_000, 100_000)),
    _from_csv(10_000, "--out outRUN"),
]
