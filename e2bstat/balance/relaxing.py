"""Loosen the constraints that cannot be had, and say which they were."""

from dataclasses import dataclass, replace

import numpy as np

from e2bstat.balance import kernels
from e2bstat.balance.constraints import REDUNDANT, Constraints, units
from e2bstat.balance.elastic import shortfalls
from e2bstat.balance.infeasible import far_dose, fixed_effects_advice
from e2bstat.balance.level_slack import level_slack
from e2bstat.balance.levels import Level
from e2bstat.balance.problem import Problem
from e2bstat.balance.settings import SETTINGS
from e2bstat.balance.worth import idle_imbalances
from e2bstat.inputs.messages import counted, listing, setting
from e2bstat.inputs.study import Term
from e2bstat.rows.blocks import Array, Block, Rows


@dataclass(frozen=True)
class Relaxation:
    """A problem, with its tolerances as far as they have been widened."""

    problem: Problem
    factors: tuple[Term, ...]  # named or not
    levels: list[Level]  # their features count every reference level, whether or not the problem does
    distant: tuple[int, ...] = ()  # the features relaxed for their own level's doses
    offsetting: tuple[int, ...] = ()  # those relaxed to offset them
    joint: tuple[int, ...] = ()  # those that could not be balanced along with the rest
    idle: tuple[int, ...] = ()  # those whose balance would cost more than it removes
    cost: float = 1.0  # of exact balance, as a factor of the standard error

    def by_level(self) -> "Relaxation":
        """Give room to the levels that cannot reach the mean dose, or their share of a point mass."""
        own, offsets = level_slack(self.levels, self._members(), self.problem.candidates.crossings)
        if not own.any():
            return self
        problem = self._symmetric()
        wanted = np.zeros_like(problem.tolerances)
        wanted[:, : own.shape[1]] = own + offsets
        wanted /= units(problem.candidates)[:, None]
        if (wanted <= problem.tolerances).all():
            return self
        widened, is_own = wanted[0] > problem.tolerances[0], np.flatnonzero(own[0])
        return replace(
            self,
            problem=replace(problem, tolerances=np.maximum(problem.tolerances, wanted)),
            distant=tuple(np.intersect1d(widened.nonzero()[0], is_own).tolist()),
            offsetting=tuple(np.setdiff1d(widened.nonzero()[0], is_own).tolist()),
        )

    def as_it_pays(self, cost: float, sample: Block, residuals: Array) -> "Relaxation":
        """Leave to an outcome model the imbalance for which its `residuals` show no bias."""
        problem = self._symmetric()
        ramp = np.interp(cost, [SETTINGS.cheap, SETTINGS.dear], [0.0, 1.0])  # so that no answer jumps
        wanted = ramp * idle_imbalances(sample, residuals, problem.candidates)
        wanted /= units(problem.candidates)[:, None]
        widened = np.flatnonzero(wanted[0] > problem.tolerances[0])
        idle = tuple(widened[np.argsort(-wanted[0, widened], kind="stable")].tolist())
        problem = replace(problem, tolerances=np.maximum(problem.tolerances, wanted))
        return replace(self, problem=problem, idle=idle, cost=cost)

    def jointly(self, rows: Rows) -> "Relaxation":
        """Give room to the constraints that cost most, until weights on these rows keep enough of them."""
        problem = self._symmetric()
        trial = replace(self, problem=problem).on(rows)
        candidates, chosen = trial.candidates, trial.constraints.chosen
        # Every level stands on its own, though the others imply it, so that none is special.
        held = (trial.tolerances < np.inf) & (candidates.standard.scale[: candidates.width] > 0)
        slack = (trial.tolerances * units(candidates)[:, None])[held]
        means = chosen[chosen < candidates.marginals]
        places = np.r_[means, candidates.marginals + np.flatnonzero(held)]
        constraints = Constraints(candidates, places, np.r_[np.zeros(len(means)), slack])
        missed = constraints.spread(shortfalls(rows, constraints, trial.gram))[candidates.marginals :]
        allowed = SETTINGS.generosity * missed.reshape(held.shape)
        extra = allowed / np.maximum(units(candidates), 1e-300)[:, None]
        joint = np.setdiff1d(np.union1d(self.joint, np.flatnonzero(extra[0])), self.distant).astype(int)
        problem = replace(problem, tolerances=problem.tolerances + extra)
        return replace(self, problem=problem, joint=tuple(joint.tolist()))

    def on(self, rows: Rows) -> Problem:
        """The problem on some of its rows, without the constraints on levels that they hold few of."""
        problem = self.problem
        # A sample is drawn from the rows that have weight, and a feature's two levels hold them all.
        weighted = sum(level.rows for level in self.levels if level.feature == self.levels[0].feature)
        if len(rows) >= weighted:
            return problem if rows is problem.study.rows else problem.on(rows)
        least = SETTINGS.level_count * weighted
        unseen = {level.feature for level in self.levels if level.rows * len(rows) < least}
        sizes = {level.feature: level.share for level in self.levels if level.upper}
        # The other levels of a factor would imply the constraint, unless one more is free.
        unseen |= {
            max(each, key=lambda j: sizes.get(j, 0.0)) for each in self._members() if unseen & set(each)
        }
        tolerances = problem.tolerances.copy()
        tolerances[:, [feature for feature in unseen if feature < problem.candidates.width]] = np.inf
        return replace(problem, tolerances=tolerances).on(rows)

    def notes(self, augmented: bool) -> tuple[str, ...]:
        problem, notes = self.problem, []
        dose, names = problem.study.labels.dose, problem.names
        if self.distant:
            notes.append(self._distant_note() + far_dose(problem))
        if self.idle:
            price = f"make the slope's standard error {self.cost:.2g} times as large"
            notes.append(
                f"Relaxed the balance of {listing([names[feature] for feature in self.idle])}, as far as it "
                f"would remove no bias. Exact balance would {price if self.cost < np.inf else 'fail'}."
            )
        if self.joint:
            notes.append(
                f"Relaxed the balance of {listing([names[feature] for feature in self.joint])}, whose "
                f"correlation with {dose} could not be removed, or only by keeping few rows or doses."
            )
        if gaps := [names[j] for j in np.flatnonzero(problem.relaxed[1:].any(axis=0)) if j not in self.idle]:
            notes.append(
                f"Relaxed the balance of {listing(gaps)} between the rows at {dose} = "
                f"{problem.candidates.functions.point_mass:g} and the rest, which too few rows could reach."
            )
        if not notes:
            return ()
        rest = (
            "The outcome model adjusts for it, so the curve leans on that model, and the intervals allow "
            "for its uncertainty."
            if augmented
            else f"With {setting('doubly_robust', False)} its confounding stays in the estimate, and the "
            "intervals are widened by the outcome model's estimate of that bias."
        )
        advice = fixed_effects_advice(problem, self.distant) if len(self.distant) > 2 else ""
        return (*notes, f"The balance table shows the imbalance that is left. {rest}{advice}")

    def _distant_note(self) -> str:
        dose, names = self.problem.study.labels.dose, self.problem.names
        by_size = sorted(self.levels, key=lambda level: -level.rows)
        smaller = {level.feature: level for level in by_size if level.feature in self.distant}
        first, *others = levels = list(smaller.values())
        if others:
            listed = listing([f"{level.name(names)} ({counted(level.rows, 'row')})" for level in levels])
            note = (
                f"Relaxed the constraints on {len(levels):,} levels that have few or no doses on one side "
                f"of the mean {dose}: {listed}. Each keeps its share of the weight."
            )
        else:
            cause = first.describe_side() if first.side else "few of its doses lie on one side of the mean"
            note = (
                f"Relaxed the constraint on {first.name(names)}: {cause}. It keeps its share of the weight, "
                f"but not the mean {dose}."
            )
        offsetting = listing([names[feature] for feature in self.offsetting], 3)
        return note + (f" That is offset in {offsetting}." if offsetting else "")

    def _members(self) -> list[tuple[int, ...]]:
        """The features of each factor."""
        first = len(self.problem.study.labels.columns) + len(self.problem.candidates.functions.products)
        return [(*term.columns, first + index) for index, term in enumerate(self.factors)]

    def _symmetric(self) -> Problem:
        """With every level as a feature, and no other that the rest imply, which would undo their slack."""
        if self.problem.relaxed.any():
            return self.problem
        problem = self.problem.with_references(self.factors)
        features = np.flatnonzero(problem.tolerances[0] < np.inf)
        in_factor = np.isin(features, [feature for each in self._members() for feature in each])
        order = features[np.argsort(~in_factor, kind="stable")]
        implied = order[~kernels.independent(problem.gram[np.ix_(order, order)], REDUNDANT)]
        tolerances = problem.tolerances.copy()
        tolerances[:, np.setdiff1d(implied, features[in_factor])] = np.inf
        return replace(problem, tolerances=tolerances, asked=tolerances)
