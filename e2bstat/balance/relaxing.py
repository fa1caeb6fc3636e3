"""Widen the tolerances in the three steps of docs/solver.md, and write the notes that say which were."""

from dataclasses import dataclass, replace

import numpy as np

from e2bstat.balance import kernels
from e2bstat.balance.constraints import RANK_TOLERANCE, choose_constraints
from e2bstat.balance.elastic import elastic_violations
from e2bstat.balance.infeasible import fixed_effects_advice, outlier_advice
from e2bstat.balance.level_slack import level_slack
from e2bstat.balance.levels import Level
from e2bstat.balance.problem import Problem
from e2bstat.balance.settings import SETTINGS
from e2bstat.balance.tradeoff import optimal_imbalances
from e2bstat.inputs.messages import counted, listing, setting
from e2bstat.inputs.study import Term
from e2bstat.rows.blocks import Array, Block, Rows


@dataclass(frozen=True)
class Relaxation:
    """A problem with its tolerances as widened so far, and the features that each step widened them for."""

    problem: Problem
    factors: tuple[Term, ...]  # these two are the original problem's, which saves a pass
    levels: list[Level]
    distant: tuple[int, ...] = ()  # step 1: levels whose doses lie far from the mean
    offsetting: tuple[int, ...] = ()  # step 1: the levels that offset them
    traded: tuple[int, ...] = ()  # step 2: balance would add more variance than it removes squared bias
    joint: tuple[int, ...] = ()  # step 3: they could not be balanced along with the rest
    inflation: float = 1.0  # of the slope's standard error, by exact balance

    def by_level(self) -> "Relaxation":
        """Give slack to the levels that cannot reach the mean dose, or their share of a point mass."""
        direct, offsets = level_slack(self.levels, self._factor_features(), self.problem.candidates.n_crossed)
        if not direct.any():
            return self
        problem = self._with_all_levels()
        needed = np.zeros_like(problem.tolerances)
        needed[:, : direct.shape[1]] = (direct + offsets) / problem.candidates.tolerance_unit
        if (needed <= problem.tolerances).all():
            return self
        widened = np.flatnonzero(needed[0] > problem.tolerances[0]).tolist()
        distant = tuple(feature for feature in widened if direct[0, feature])
        offsetting = tuple(feature for feature in widened if not direct[0, feature])
        problem = replace(problem, tolerances=np.maximum(problem.tolerances, needed))
        return replace(self, problem=problem, distant=distant, offsetting=offsetting)

    def by_tradeoff(self, inflation: float, sample: Block, residuals: Array) -> "Relaxation":
        """Leave to an outcome model the imbalance for which its `residuals` show no bias."""
        problem = self._with_all_levels()
        # A ramp and not a threshold, so that the estimate is continuous in the data.
        ramp = np.interp(inflation, [SETTINGS.inflation_start, SETTINGS.inflation_full], [0.0, 1.0])
        needed = ramp * optimal_imbalances(sample, residuals, problem.candidates)
        needed /= problem.candidates.tolerance_unit
        widened = np.flatnonzero(needed[0] > problem.tolerances[0])
        traded = tuple(widened[np.argsort(-needed[0, widened], kind="stable")].tolist())
        problem = replace(problem, tolerances=np.maximum(problem.tolerances, needed))
        return replace(self, problem=problem, traded=traded, inflation=inflation)

    def jointly(self, rows: Rows) -> "Relaxation":
        """Give slack to the constraints with the largest multipliers, until weights keep enough of `rows`."""
        problem = self._with_all_levels()
        trial = replace(self, problem=problem).on(rows)
        candidates = trial.candidates
        # Every level keeps its constraint, though the others imply it, so that the reference is not special.
        constraints = choose_constraints(candidates, trial.gram, trial.tolerances, keep_implied=True)
        violations = constraints.scatter(elastic_violations(rows, constraints, trial.gram))
        slack = SETTINGS.slack_factor * violations[candidates.n_marginal :].reshape(trial.tolerances.shape)
        extra = slack / np.maximum(candidates.tolerance_unit, 1e-300)
        joint = {*self.joint, *np.flatnonzero(extra[0]).tolist()} - {*self.distant}
        problem = replace(problem, tolerances=problem.tolerances + extra)
        return replace(self, problem=problem, joint=tuple(sorted(joint)))

    def on(self, rows: Rows) -> Problem:
        """The problem on a sample of its rows, without the constraints on levels that are rare there."""
        problem = self.problem
        # A sample is drawn from the rows that have weight, and any feature's two levels hold them all.
        total = sum(level.rows for level in self.levels if level.feature == self.levels[0].feature)
        if len(rows) >= total:
            return problem if rows is problem.study.rows else problem.on(rows)
        rare_below = SETTINGS.level_count * total / len(rows)
        free = {level.feature for level in self.levels if level.rows < rare_below}
        # The other levels of a factor would imply the constraint, so its largest is freed too.
        shares = {level.feature: level.share for level in self.levels if level.upper}
        affected = [features for features in self._factor_features() if free.intersection(features)]
        free |= {max(features, key=lambda j: shares.get(j, 0.0)) for features in affected}
        tolerances = problem.tolerances.copy()
        tolerances[:, [feature for feature in free if feature < problem.candidates.n_features]] = np.inf
        return replace(problem, tolerances=tolerances).on(rows)

    def notes(self, augmented: bool) -> tuple[str, ...]:
        """One note for each step that acted, and a last on what that means for the estimate."""
        problem, notes = self.problem, []
        dose, names = problem.study.labels.dose, problem.names
        if self.distant:
            notes.append(self._distant_note() + outlier_advice(problem))
        if self.traded:
            effect = f"make the slope's standard error {self.inflation:.2g} times as large"
            notes.append(
                f"Relaxed the balance of {listing([names[j] for j in self.traded])}, as far as it would "
                f"remove no bias. Exact balance would {effect if self.inflation < np.inf else 'fail'}."
            )
        if self.joint:
            notes.append(
                f"Relaxed the balance of {listing([names[j] for j in self.joint])}, whose "
                f"correlation with {dose} could not be removed, or only by keeping few rows or doses."
            )
        at_point_mass = np.flatnonzero(problem.relaxed[1:].any(axis=0))
        if terms := [names[j] for j in at_point_mass if j not in self.traded]:
            notes.append(
                f"Relaxed the balance of {listing(terms)} between the rows at {dose} = "
                f"{problem.functions.point_mass:g} and the rest, which too few rows could reach."
            )
        if not notes:
            return ()
        meaning = (
            "The outcome model adjusts for it, so the curve depends on that model, and the intervals allow "
            "for its uncertainty."
            if augmented
            else f"With {setting('doubly_robust', False)} its confounding stays in the estimate, and the "
            "intervals are widened by the outcome model's estimate of that bias."
        )
        advice = fixed_effects_advice(problem, self.distant) if len(self.distant) > 2 else ""
        return (*notes, f"The balance table shows the imbalance that is left. {meaning}{advice}")

    def _distant_note(self) -> str:
        """The note of step 1, which names the smaller level of each feature."""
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

    def _factor_features(self) -> list[tuple[int, ...]]:
        """The features of each factor: its dummies and its reference level."""
        references = enumerate(self.factors, self.problem.candidates.first_reference)
        return [(*term.columns, reference) for reference, term in references]

    def _with_all_levels(self) -> Problem:
        """The problem with every level as a feature. Other redundant ones would undo slack, so are freed."""
        if self.problem.relaxed.any():  # an earlier step has done this
            return self.problem
        problem = self.problem.with_references(self.factors)
        features = np.flatnonzero(problem.tolerances[0] < np.inf)
        in_factor = np.isin(features, [feature for factor in self._factor_features() for feature in factor])
        order = features[np.argsort(~in_factor, kind="stable")]
        implied = order[~kernels.independent(problem.gram[np.ix_(order, order)], RANK_TOLERANCE)]
        tolerances = problem.tolerances.copy()
        tolerances[:, np.setdiff1d(implied, features[in_factor])] = np.inf
        return replace(problem, tolerances=tolerances, requested=tolerances)
