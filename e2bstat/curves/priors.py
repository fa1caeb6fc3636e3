"""Gaussian priors for a curve: a polynomial trend, alone or with a Gaussian process, a jump or a kink."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from e2bstat.curves.basis import Basis
from e2bstat.curves.knots import cubic_splines
from e2bstat.curves.settings import SETTINGS
from e2bstat.rows.blocks import Array
from e2bstat.rows.dose import Dose
from e2bstat.rows.point_mass import LEAST_ROWS, THIN_SHARE
from e2bstat.rows.ranks import symmetrising_log

_SIZES = 6  # variances of a Gaussian process, from about the sampling variance to the whole signal
_VAGUE = 100.0  # times the signal: a diffuse prior


class Priors(NamedTuple):
    covariances: Array  # (m, k, k)
    log_odds: Array


@dataclass(frozen=True)
class CurvePriors:
    """Covariances of a spline's coefficients, each scaled to give curves of variance one."""

    basis: Basis
    trends: Array  # (degrees, k, k)
    logs: Array  # (m, k, k): lines and quadratics in the logarithm of a skewed dose
    processes: Array  # (kernels, k, k): of Gaussian processes, the smoothest first
    breaks: Array  # (places, k): jumps and then kinks
    holes: Array  # (k, k): bumps in the gaps between observed doses, which the data cannot identify
    at_mass: float  # the share of the rows that are at the point mass

    @classmethod
    def of(cls, dose: Dose, basis: Basis | None = None) -> "CurvePriors":
        basis, doses = basis or cubic_splines(dose), dose.continuous
        sample = np.sort(doses)[:: len(doses) // 2000 + 1]
        at_rows = basis(sample)
        at_rows = (at_rows - at_rows.mean(axis=0)) / np.sqrt(len(at_rows))
        # A small ridge, for doses that those rows miss.
        at_rows = np.vstack([at_rows, 1e-4 * (np.eye(basis.size) - 1 / basis.size)])
        spread, interpolate = at_rows.T @ at_rows, basis.interpolation

        plain = (basis.sites - doses.mean()) / doses.std()
        trends = _trends(basis, at_rows, plain, 3)
        logs = [_trends(basis, at_rows, _unskewed(basis.sites, doses, share), 2)[1:] for share in (0.5, 1.0)]

        # Two squared-exponential kernels and a Matérn 3/2, in the dose's rank and in the dose itself.
        beyond = plain - np.clip(plain, plain[0], plain[len(basis.centres) - 1])  # a point mass has no rank
        ranks, kernels = dose.rank(basis.sites) * np.sqrt(12) + beyond, []
        for place in (ranks, plain):
            gaps = np.abs(place[:, None] - place) / SETTINGS.length
            kernels += [np.exp(-(gaps**2) / 12), np.exp(-(gaps**2) / 2), (1 + gaps) * np.exp(-gaps)]
        if basis.degree == 1:  # few doses, whose effects need not be related
            kernels += [np.eye(len(plain))] * 3
        processes = interpolate @ np.array(kernels) @ interpolate.T
        processes /= np.sum(processes * spread, axis=(1, 2), keepdims=True)

        # In the sparse tails, a break is only an outlier.
        inner = np.arange(4, len(basis.centres) - 3)
        past = plain - plain[inner, None]
        between = np.arange(3.25, len(basis.centres) - 4, 0.5)
        cuts = np.interp(between, np.arange(len(basis.centres)), basis.centres)
        # Each step is fitted over whole pieces, or it would be made steeper to part two heaps that lie close.
        ends = np.unique(basis.knots)
        even = np.interp(np.arange(0.05, len(ends) - 1, 0.1), np.arange(len(ends)), ends)
        steps = np.linalg.lstsq(basis(even), even[:, None] > cuts, rcond=None)[0].T
        # An end that many rows share is no sparse tail, and may stand apart though it is not the point mass.
        ends = np.sum(doses[:, None] == [doses.min(), doses.max()], axis=0)
        shared = (ends >= max(LEAST_ROWS, THIN_SHARE * len(doses))) & (basis.degree > 1)
        lone_ends = np.eye(basis.size)[[0, len(basis.centres) - 1]][shared]
        breaks = np.vstack([steps, np.maximum(past, 0), np.minimum(past, 0), lone_ends])
        breaks /= np.linalg.norm(breaks @ at_rows.T, axis=1, keepdims=True)
        at_mass = 1 - len(doses) / len(dose.sample)
        return cls(basis, trends, np.concatenate(logs), processes, breaks, _holes(basis, doses), at_mass)

    def priors(self, signal: float, resolution: float) -> Priors:
        """For a curve of variance `signal`, where the mean outcome has the sampling variance `resolution`."""
        if self.basis.size == 2:  # two doses leave nothing to smooth, and their difference is not shrunk
            return Priors(_VAGUE * signal * self.trends[1:], np.zeros(1))
        shape = self.processes[0].shape
        sizes = np.geomspace(min(3 * resolution, signal), 4 * signal, _SIZES)
        processes = (sizes[:, None, None, None] * self.processes).reshape(-1, *shape)
        trends = signal * self.trends
        odds = np.array([SETTINGS.flat, 1.0, SETTINGS.bent, SETTINGS.bent])[: len(trends)]
        # A break goes with a flat curve, or with a smooth one.
        rests = np.array([trends[0], trends[1] + signal / 4 * self.processes[0]])
        breaks = signal * self.breaks[:, :, None] * self.breaks[:, None]
        covariances = np.concatenate(
            [trends, signal * self.logs, *(trends[:, None] + processes), *(rests[:, None] + breaks)]
        )
        odds = np.r_[
            odds,
            np.full(len(self.logs), SETTINGS.bent),
            np.repeat(odds, len(processes)) * SETTINGS.wiggly / len(processes),
            np.full(2 * len(breaks), SETTINGS.broken / max(2 * len(breaks), 1)),
        ]
        if self.basis.point_mass is None:
            return Priors(covariances, np.log(odds))
        apart = covariances.copy()
        apart[:, -1, -1] += signal / self.at_mass / (1 - self.at_mass)
        odds = np.r_[odds, odds * SETTINGS.jump_at_mass * self.at_mass]
        return Priors(np.concatenate([covariances, apart]), np.log(odds))


def _holes(basis: Basis, doses: Array) -> Array:
    """A bump in each space between two doses. It is flat at both, and grows with the distances from them.

    It fades toward the tails, where the Gaussian processes already leave the curve uncertain.
    """
    seen, below = np.unique(doses), np.searchsorted(np.sort(doses), basis.centres) / len(doses)
    space = np.clip(np.searchsorted(seen, basis.centres), 1, len(seen) - 1)
    apart = (basis.centres - seen[space - 1]) * (seen[space] - basis.centres) / doses.var()
    bumps = np.clip(apart, 0.0, 1.0) ** 2 * 4 * below * (1 - below)
    return np.pad(np.outer(bumps, bumps) * (space[:, None] == space), (0, basis.size - len(space)))


def _trends(basis: Basis, at_rows: Array, scale: Array, degree: int) -> Array:
    """(degrees, k, k): polynomials in `scale`, given at the basis's places, from a flat one upwards."""
    powers = basis.interpolation @ scale[:, None] ** np.arange(1, min(degree + 1, len(basis.centres)))
    powers = np.linalg.solve(np.linalg.qr(at_rows @ powers).R.T, powers.T)
    return np.cumsum([np.zeros((basis.size, basis.size)), *(np.outer(each, each) for each in powers)], axis=0)


def _unskewed(places: Array, doses: Array, share: float) -> Array:
    """The shifted logarithm that takes away this share of the doses' skew. Without skew, it is straight."""
    middle, bend = symmetrising_log(doses)
    plain, bend = (places - middle) / doses.std(), share * doses.std() * bend
    # Past the pole's side of the doses, it goes on straight.
    near = np.maximum(bend * plain, -0.95)
    return plain if abs(bend) < 1e-6 else (np.log1p(near) + (bend * plain - near) / 0.05) / bend
