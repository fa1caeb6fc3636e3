"""The numbers of each figure across a family. Importing this imports matplotlib."""

from typing import Any

import numpy as np
import pandas as pd

from e2bstat.plots.across import Across
from e2bstat.plots.trace import Axis, band_name, comparison_axis
from e2bstat.results.labelled_curves import LabelledCurves
from e2bstat.summaries.summary import dose_names


def contrast_across(
    family: LabelledCurves, dose: Any, reference: Any, scale: str, alpha: float, style: str, label: str
) -> Across:
    """The arguments are those of `plot_contrast`, and then of `Across`."""
    largest = max(family.values(), key=lambda curve: curve.nobs)
    low, high = np.clip(largest.profile.typical, *family.dose_range)
    pair = [high if dose is None else dose, low if reference is None else reference]
    if any(np.size(each) != 1 for each in pair):
        raise ValueError("The figure is of one contrast: pass a single dose and a single reference.")
    found, about = family.contrast(pair[0], pair[1], scale), largest.analysis
    table = pd.concat([found[each].summary_frame(alpha) for each in family]).set_axis(family._labels)
    doses = [float(np.ravel(each)[0]) for each in pair]
    axis = comparison_axis(scale, about, f", {about.dose} {' against '.join(dose_names(*doses))}")
    unseen: tuple[Any, ...] = ()
    if style == "modifier":
        missed = [
            any(gap.share == 1 and gap.holds(each) for gap in gaps for each in doses)
            for gaps in family.gaps.values()
        ]
        at = table.index.to_numpy(float)
        edges = np.r_[at[0], (at[1:] + at[:-1]) / 2, at[-1]]
        unseen = tuple(map(tuple, edges[np.flatnonzero(np.diff(np.r_[False, missed, False]))].reshape(-1, 2)))
    return Across({"": table}, label, axis, band_name(alpha, False), style, unseen=unseen)


def over_time(family: LabelledCurves, doses: Any, alpha: float) -> Across:
    """The arguments are those of `plot_over_time`."""
    first = next(iter(family.values()))
    found, about = family.get_prediction(first.profile.typical if doses is None else doses), first.analysis
    frames = {horizon: found[horizon].summary_frame(alpha) for horizon in family}
    at = next(iter(frames.values())).index
    if not len(at):
        raise ValueError("doses is empty. Pass the doses whose risks to draw.")
    # Follow-up starts free of the event.
    lines = {
        name: pd.DataFrame({0: 0.0} | {horizon: frame.iloc[place] for horizon, frame in frames.items()}).T
        for place, name in enumerate(dose_names(*at))
    }
    axis = Axis(f"{'Cumulative incidence' if about.ceiling is None else 'Mean time free'} of {about.outcome}")
    return Across(lines, about.follow_up.time_name, axis, band_name(alpha, False), "horizons", about.dose)
