"""Growing a model: propose terms, add those that pay their cost, refit, and drop those that no longer do."""

import heapq
from collections.abc import Mapping, Sequence

import numpy as np

from e2bstat.core.pilot.design import Model
from e2bstat.core.pilot.evidence import Entry, best_gain, inverse_root
from e2bstat.core.pilot.proposals import Library
from e2bstat.core.pilot.ridges import add_ridge, turn_ridges
from e2bstat.core.pilot.steps import move_steps
from e2bstat.core.pilot.terms import Term
from e2bstat.core.rows import Array
from e2bstat.core.tune import T

MOST_COLUMNS = int(T("most", 300))


def grow(
    model: Model, library: Library, rounds: int, hints: Sequence[Array] = (), leads: Sequence[Term] = ()
) -> Model:
    """`hints` are directions in which to try a ridge, and `leads` are terms that there is reason to expect."""
    seen: set[Term] = set()
    ridges = library.observed > 1 and T("ridges", 1)
    for _ in range(rounds):
        before = model.posterior.score
        if ridges:
            model = turn_ridges(model, library.observed)
            extended = add_ridge(model, library.observed, list(hints))
            ridges, model, hints = extended is not model or not seen, extended, ()
        fresh = [position for position, entry in enumerate(model.entries) if entry.term not in seen]
        seen.update(entry.term for entry in model.entries)
        proposed = [*library.screened(model), *library.variants(model, fresh), *library.dense()]
        costs = library.costed(model, proposed)
        costs |= {term: cost / 2 for term, cost in library.costed(model, leads).items()}
        model = move_steps(select(model, costs).tuned(2).pruned()).tuned(1)
        if not ridges:
            model = turn_ridges(model, library.observed)
        if model.posterior.score - before < T("stall", 2.0):
            break
    return model


def select(model: Model, costs: Mapping[Term, float]) -> Model:
    """Add terms, best first, each judged against the model with the earlier ones in it."""
    design, posterior = model.design, model.posterior
    size = len(model.matrix)
    room = max(min(MOST_COLUMNS + len(design.inputs.z), int(design.count)), size)
    # The response's inverse covariance under the model is I - Q'Q, for the first `size` rows Q of this.
    explained = np.empty((room, model.matrix.shape[1]))
    explained[:size] = (posterior.root * posterior.scales) @ model.matrix
    residual = model.residual / np.sqrt(posterior.noise)
    terms, added = list(costs), []

    def judge(term: Term) -> tuple[float, float, Array, Array, Array]:
        columns = design.columns(term)
        overlap = columns @ explained[:size].T
        information = columns @ columns.T - overlap @ overlap.T
        gain, variance = best_gain(information, columns @ residual)
        return gain - costs[term], variance, columns, overlap, information

    queue = [(-margin, number) for number, term in enumerate(terms) if (margin := judge(term)[0]) > 0]
    heapq.heapify(queue)
    while queue:
        term = terms[number := heapq.heappop(queue)[1]]
        margin, variance, columns, overlap, information = judge(term)
        if margin <= 0 or size + len(columns) > room:
            continue
        if queue and margin < -queue[0][0] * 0.9:
            heapq.heappush(queue, (-margin, number))
            continue
        root = inverse_root(variance * information) * np.sqrt(variance)
        new = root @ (columns - overlap @ explained[:size])
        residual = residual - (root @ (columns @ residual)) @ new
        explained[size : size + len(new)] = new
        size += len(new)
        added.append(Entry(term, len(new), variance, costs[term]))
    return model.with_entries([*model.entries, *added]) if added else model
