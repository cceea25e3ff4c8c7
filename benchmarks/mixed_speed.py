"""`fit_mixed` beside statsmodels: a cubic model with random slopes, formula handling included.

python benchmarks/mixed_speed.py
"""

import time

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from threadpoolctl import threadpool_limits

import synthlong as sl

FORMULA = "y ~ age + I(age**2) + I(age**3) + sex"


def cohort(n: int, visits: int) -> sl.Cohort:
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.repeat(range(n), visits), "visit": np.tile(range(visits), n)})
    table["age"] = (table.visit - visits / 2 + rng.uniform(-0.4, 0.4, len(table))) / 5
    table["sex"] = rng.choice(["f", "m"], n)[table.id]
    level, slope = rng.normal(0, [2, 0.7], (n, 2))[table.id].T
    table["y"] = 14 + level + slope * table.age - 0.8 * table.age**2 + rng.normal(0, 2, len(table))
    return sl.Cohort(table, "id", "visit")


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def reference(data: sl.Cohort):
    return smf.mixedlm(FORMULA, data.table, groups="id", re_formula="1 + age").fit()


if __name__ == "__main__":
    fit_mixed = sl.fit_mixed
    with threadpool_limits(1):
        for n, visits in [(1312, 8), (10_000, 16)]:
            data = cohort(n, visits)
            ours, fast = timed(fit_mixed, data, FORMULA, random="1 + age")
            theirs, slow = timed(reference, data)
            gap = ((ours.params - theirs.fe_params) / theirs.bse_fe).abs().max()
            print(
                f"{n} x {visits}: {fast:.3f} s, statsmodels {slow:.1f} s, ratio {slow / fast:.0f}",
                end="; ",
            )
            print(f"largest gap {gap:.1g} SE, log-likelihood {ours.llf - theirs.llf:+.1g}")
