"""The weighting methods. Each is a function from a study, the options and the plan to a `Weighting`."""

from e2bstat.methods import e2b, entropy, entropy_sw, given, ipw, none, permutation

METHODS = {
    "e2b": e2b.weigh,
    "entropy": entropy.weigh,
    "entropy-sw": entropy_sw.weigh,
    "ipw": ipw.weigh,
    "permutation": permutation.weigh,
    "none": none.weigh,
    "given": given.weigh,
}
