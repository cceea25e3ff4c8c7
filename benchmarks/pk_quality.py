"""Reference fits, and the bias of `Calibrated`.

python benchmarks/pk_quality.py FOLDER

FOLDER holds theo_sd.csv, warfarin.csv and pheno_sd.csv (nlmixr2data).
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import synthlong as sl

ORAL = {"compartments": 1, "error": "additive"}
INFANTS = {
    "compartments": 1,
    "error": "proportional",
    "route": "iv",
    "covariates": {"cl": {"WT": 1}, "v": {"WT": 1, "APGR < 5": None}},
}


def reference_fits(folder: Path) -> None:
    for name, settings in [("theo_sd", ORAL), ("warfarin", ORAL), ("pheno_sd", INFANTS)]:
        model = sl.PopulationModel(**settings).fit(sl.read_dosing(folder / f"{name}.csv"))
        typical = ", ".join(f"{name} {value:.4g}" for name, value in model.typical_.items())
        print(f"{name}: {typical}; objective {model.objective_:.2f}")


def calibration(repeats: int = 40, n: int = 200) -> None:
    """The declared clearance is half the true one. Each repeat is a new study."""
    design = {"doses": [50, 100], "times": [0.5, 1, 2, 4, 8, 12, 24], "subjects": n}
    truth, errors = sl.Prior({"ka": 1.2, "cl": 8, "v": 40}, **design), []
    for seed in range(repeats):
        table = truth.sample(seed=seed).table
        only = np.random.default_rng(seed).choice(design["times"], n)[table.ID - table.ID.min()]
        single = (table.EVID == 1) | (table.TIME == only)
        kept = {"none": table.ID > 0, "half": single | (table.ID % 2 == 0), "all": single}
        for epsilon in (0.1, 1, 10, 1000):
            model = sl.Calibrated({"ka": 1.2, "cl": 4, "v": 40}, **design, epsilon=epsilon)
            for sparse, rows in kept.items():
                errors.append((sparse, epsilon, np.log(model.fit(table[rows]).typical_["cl"] / 8)))
    errors = pd.DataFrame(errors, columns=["with one sample", "epsilon", "error"])
    each = errors.groupby(["with one sample", "epsilon"], sort=False).error
    print(np.exp(each.agg(["mean", "std"])).unstack().round(2))


if __name__ == "__main__":
    warnings.simplefilter("ignore", sl.ProtectionWarning)
    reference_fits(Path(sys.argv[1]))
    warnings.simplefilter("ignore", sl.StatisticalWarning)
    calibration()
