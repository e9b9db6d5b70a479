"""Invert a quantile regression's score exactly, as Woodruff's interval does for one quantile.

The design makes the score total nearly normal, whatever the outcome's distribution. The estimate is
normal too only if the score is linear in it, and at a heap the score is a step. Parzen, Wei and
Ying's remedy is to draw the score, and to solve for the coefficients that give it.
"""

from dataclasses import dataclass, replace

import numpy as np

from svybayes.adjust import Expansion
from svybayes.adjust.points import HEAVIEST_TAILS, Points, normal_points, paired_factors
from svybayes.adjust.refinement import ClosedForm, Refined
from svybayes.estimators.glm.density import PseudoPosterior
from svybayes.estimators.quantile.check_loss import CheckLoss
from svybayes.numerics.arrays import Floats
from svybayes.numerics.matrices import power, quadratic

_RIDGE = 0.02  # times √n, so that a move of one unit costs a twenty-fifth of the score's error
_LOOSER = 0.01  # the share of the ridge that is kept, to see whether a point stays
_ROWS_EACH, _LEAST_ROWS, _MOST_ROWS = 100, 600, 1500  # kept for each coefficient, and in all
_WORK = 300_000  # rows times points


@dataclass(frozen=True, eq=False)
class ScoreInversion:
    """Carries θ from where a linear score would put it to where the check loss's own does.

    Attributes
    ----------
    loss
        The distinct rows, and the curvature of the priors, in units of the likelihood's scale.
    p, scale
        The quantile, and that scale.
    expansion
        The linear score.
    vague
        The part of the loss's precision that is neither a stated prior's nor a penalty's.
    """

    loss: CheckLoss
    p: float
    scale: float
    expansion: Expansion
    vague: Floats

    @classmethod
    def of(cls, posterior: PseudoPosterior, p: float, expansion: Expansion) -> "ScoreInversion":
        """Set it up for a quantile's pseudo-posterior."""
        rows, theta = posterior.merged(), expansion.centre
        scale = float(np.exp(theta[-1]))
        # The ridge keeps a small cell finite when a score is drawn that its rows cannot give.
        ridge = _RIDGE * np.sqrt(rows.weights.sum() * 4 * p * (1 - p)) * np.eye(len(theta) - 1)
        precision = scale * posterior.prior.curvature() + ridge
        vague = ridge + scale * posterior.prior.precision * (not posterior.prior.stated.size)
        loss = CheckLoss(rows.X[0], rows.y, rows.weights, precision)
        return cls(loss, p, scale, expansion, vague)

    @property
    def n_points(self) -> int:
        """How many points it can afford to carry."""
        return 2 * int(np.clip(_WORK // min(len(self.loss.y), self._most_rows), 200, 1000) // 2)

    def estimate(self, centre: Floats) -> tuple[Floats, Floats]:
        """Carry one θ, and give each distinct row's share above the fit there."""
        (beta,), (shares,) = self.loss.solve(self._tilts(centre[None]), centre[:-1])
        return np.append(beta, centre[-1]), shares

    def __call__(self, closed: ClosedForm) -> Refined:
        """Carry the closed form's mean, and points of its t distribution."""
        estimate, df = closed.estimate, max(closed.df, HEAVIEST_TAILS)
        covariance = estimate.covariance(closed.variance)
        normal = normal_points(self.n_points, len(covariance)) * paired_factors(self.n_points, df)
        linear = normal @ power(covariance, 0.5)
        centre, exact, escapes = self._carried(estimate.mean, estimate.mean + linear)
        points = Points(
            plain=exact - centre,
            tailed=exact - centre,
            linear=linear,
            covariance=covariance,
            df=df,
            method="inversion",
            stepped=True,
            escapes=escapes if escapes.any() else None,
        )
        return Refined(replace(estimate, mean=centre), points)

    def _carried(self, centre: Floats, thetas: Floats) -> tuple[Floats, Floats, Floats]:
        """Carry a centre, and points about it; and give the way in which each would escape."""
        loss, tilts, (theta, shares) = self.loss, self._tilts(thetas), self.estimate(centre)
        if len(loss.y) > self._most_rows:
            loss, lost = self._thinned(theta[:-1], shares, tilts - self._tilts(centre[None]))
            tilts += lost
        betas = loss.solve(tilts, theta[:-1])[0]
        escapes = self._escapes(loss, tilts, thetas[:, :-1], betas, theta[:-1])
        return theta, np.column_stack([betas, thetas[:, -1]]), np.pad(escapes, [(0, 0), (0, 1)])

    def _escapes(
        self, loss: CheckLoss, tilts: Floats, linear: Floats, betas: Floats, centre: Floats
    ) -> Floats:
        """Give how far each point runs on when the ridge is loosened, if nothing else holds it.

        Such a point has a score that the rows cannot give: a cell's quantile may lie beyond them.
        """
        gaps, escapes = np.linalg.norm(betas - linear, axis=1), 0 * betas
        # Only a fit that has passed every row somewhere can be one.
        fitted = (betas - centre) @ loss.X.T
        beyond = np.abs(fitted).max(axis=1) > np.abs(loss.y - loss.X @ centre).mean()
        if (suspects := np.flatnonzero(beyond)).size:
            freed = (1 - _LOOSER) * self.vague
            looser = replace(loss, precision=loss.precision - freed)
            further = looser.solve(tilts[suspects] - linear[suspects] @ freed, centre)[0]
            ran = np.linalg.norm(further - linear[suspects], axis=1) > 4 * gaps[suspects]
            escapes[suspects[ran]] = (further - betas[suspects])[ran]
        return escapes

    @property
    def _most_rows(self) -> int:
        count = self.loss.X.shape[1]
        return max(min(max(_ROWS_EACH * count, _LEAST_ROWS), _MOST_ROWS), 30 * count)

    def _tilts(self, thetas: Floats) -> Floats:
        loss, linear = self.loss, self.expansion
        scores = (linear.gradient - (thetas - linear.centre) @ linear.curvature)[:, :-1]
        rest = thetas[:, :-1] @ loss.precision - (1 - self.p) * loss.weights @ loss.X
        return rest - self.scale * scores

    def _thinned(self, beta: Floats, shares: Floats, moves: Floats) -> tuple[CheckLoss, Floats]:
        """Keep the rows that the fit may cross, and a sample of the rest; and give their tilt.

        The estimate still solves the equations exactly.
        """
        loss = self.loss
        X, w, residuals = loss.X, loss.weights, loss.y - loss.X @ beta
        bread = np.linalg.inv(X.T * w @ X + loss.precision)
        # How far a row's place in its own distribution moves, as a probability.
        reach = np.sqrt(quadratic(X, bread @ moves.T @ moves @ bread / len(moves))) + 1e-12
        passed = np.zeros(len(w))
        for side in (residuals > 1e-6, residuals < -1e-6):
            rows = np.flatnonzero(side)
            rows = rows[np.argsort(np.abs(residuals[rows]) / reach[rows])]
            passed[rows] = (np.cumsum(w[rows]) - w[rows]) / (w @ reach)
        sizes = w * reach / (1 + (passed / 2) ** 3)
        chances = np.zeros(len(w))
        for _ in range(10):  # rows that are certain to be kept leave their excess to the others
            open_ = chances < 1
            factor = (self._most_rows - np.sum(~open_)) / sizes[open_].sum()
            chances[open_] = np.minimum(factor * sizes[open_], 1)
        order = np.lexsort((X[:, -1], loss.y))
        kept = order[np.diff(np.floor(np.cumsum(chances[order]) + 0.5), prepend=0) > 0]
        thin = replace(loss, X=X[kept], y=loss.y[kept], weights=w[kept] / chances[kept])
        return thin, (w * shares) @ X - (thin.weights * shares[kept]) @ thin.X
