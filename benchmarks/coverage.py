"""How often 95% intervals from synthetic data cover the simulator's true trends.

    python benchmarks/coverage.py [REPEATS]

Each repeat simulates a cohort, fits VisitChain, and draws one set of the real size and one of
eight times it. The table gives coverage over the seven coefficients of the added-sugar model.
"""

import sys

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import synthlong as sl
from synthlong.datasets.nutrition import TRENDS

COLUMNS = ["pers_ID", "fam_ID", "sex", "visit", "alter", "time", "zuzu_p", "ZUCK_p"]
SCALED = ["(alter - 10) / 5", "(time - 15) / 10"]
FORMULA = "zuzu_p ~ " + " + ".join(f"I(({x})**{k})" for x in SCALED for k in (1, 2, 3))


def repeat(seed: int) -> pd.DataFrame:
    table = sl.simulate_nutrition(seed=seed).table[COLUMNS]
    real = sl.Cohort(table, "pers_ID", "visit", group="fam_ID")
    model = sl.VisitChain(risk=None).fit(real, seed)
    fits = {"real data": sl.fit_mixed(real, FORMULA)}
    for factor in (1, 8):
        naive = sl.fit_mixed(model.sample(factor * len(real), seed), FORMULA)
        fits[f"{factor}x naive"] = naive
        fits[f"{factor}x pooled"] = sl.pool(naive, len(real), factor * len(real))
    truth = TRENDS.zuzu_p
    z = {name: (fit.params.to_numpy() - truth) / fit.bse.to_numpy() for name, fit in fits.items()}
    return pd.DataFrame(z)


if __name__ == "__main__":
    repeats = int(sys.argv[1]) if sys.argv[1:] else 200
    z = pd.concat(Parallel(-1)(delayed(repeat)(seed) for seed in range(repeats)))
    coverage = (np.abs(z) < 1.96).groupby(level=0, sort=False).mean()
    coverage.loc["all"] = coverage.mean()
    coverage["bias of 8x, in SE"] = z["8x pooled"].groupby(level=0).mean()
    print(coverage.round(3).to_string())
