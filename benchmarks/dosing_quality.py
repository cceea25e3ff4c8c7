"""How well each generator keeps a dosing table's pharmacokinetics, and how much it discloses.

    python benchmarks/dosing_quality.py FOLDER [exposure | membership | counts | speed]

FOLDER holds dosing files, such as the data sets of the R packages nlmixr2data and xgxr saved as
CSV. `exposure` and `membership` need mavoglurant.csv, a crossover study with three doses.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import synthlong as sl
from synthlong.datasets.trial import simulate_trial

GENERATORS = {
    "PopulationModel": lambda: sl.PopulationModel(risk=None),
    "Avatar": sl.Avatar,
    "Pca": sl.Pca,
    "Avatar, paper": lambda: sl.Avatar("paper"),
    "Pca, paper": lambda: sl.Pca("paper"),
}
DRAWS, SPLITS = 10, 20


def crossover_figures(table: pd.DataFrame) -> pd.Series:
    """From the plain table, with the trapezoidal rule: nothing here is the package's own."""
    periods = table[(table.EVID == 0) & (table.MDV == 0)].groupby(["ID", "OCC"])
    auc = np.log(periods.apply(lambda rows: np.trapezoid(rows.DV, rows.TIME)))
    dose = np.log(table.groupby(["ID", "OCC"]).AMT.sum()[auc.index])
    return pd.Series(
        {
            "slope": np.polyfit(dose, auc, 1)[0],
            "SD of log AUC": auc.std(),
            "periods": table.groupby("ID").OCC.nunique().mean(),
        }
    )


def exposure(folder: Path) -> pd.DataFrame:
    study = sl.read_dosing(folder / "mavoglurant.csv")
    rows = {"real": (real := crossover_figures(study.table))}
    for name, generator in GENERATORS.items():
        model = generator().fit(study, seed=0)
        draws = pd.DataFrame(crossover_figures(model.sample(seed=s).table) for s in range(DRAWS))
        ratio = draws["SD of log AUC"] / real["SD of log AUC"]
        ranges = {"lowest slope": draws.slope.min(), "highest slope": draws.slope.max()}
        ranges |= {"SD ratio": ratio.mean(), "lowest": ratio.min(), "highest": ratio.max()}
        rows[name] = pd.concat([draws.mean(), pd.Series(ranges)])
    return pd.DataFrame.from_dict(rows, orient="index")


def membership(folder: Path, file: str = "mavoglurant.csv") -> pd.DataFrame:
    """The AUC of both membership attacks, when each generator has seen a random half."""
    study, rows = sl.read_dosing(folder / file), []
    for split in range(SPLITS):
        halves = np.array_split(np.random.default_rng(split).permutation(len(study)), 2)
        seen, unseen = map(study.subset, halves)
        for name, generator in GENERATORS.items():
            attacks = sl.audit(
                seen, generator().fit(seen, split).sample(seed=split), unseen
            ).attacks
            aucs = attacks[attacks.measure == "AUC"].set_index("name").value
            rows.append({"generator": name, **aucs.sort_index()})
    return pd.DataFrame(rows).groupby("generator", sort=False).agg(["mean", "sem"])


def counts(folder: Path) -> pd.DataFrame:
    """Doses and samples per subject over the real ones: the lowest and highest of the draws."""
    rows = {}
    for path in sorted(folder.iterdir()):
        study = sl.read_dosing(path)
        model, real = sl.Pca().fit(study, seed=0), study.records
        draws = [model.sample(seed=seed).records for seed in range(DRAWS)]
        doses = [draw.is_dose.sum() / real.is_dose.sum() for draw in draws]
        samples = [draw.is_sample.sum() / real.is_sample.sum() for draw in draws]
        rows[path.name] = min(doses), max(doses), min(samples), max(samples)
    columns = pd.MultiIndex.from_product([["doses", "samples"], ["lowest", "highest"]])
    return pd.DataFrame(rows.values(), list(rows), columns)


def speed(folder: Path) -> pd.DataFrame:
    """CPU seconds, and their ratio between two sizes of one simulated trial."""
    rows = {}
    for n in (20, 200, 2000):  # the first round only loads the libraries
        table, seconds = simulate_trial(n, days=28, marker=True), {}
        start, study = time.process_time(), sl.Dosing(table)
        seconds["Dosing"] = time.process_time() - start
        for name in ("Avatar", "Pca"):
            start = time.process_time()
            GENERATORS[name]().fit(study, seed=0).sample(seed=0)
            seconds[f"{name}, fit and sample"] = time.process_time() - start
        rows[n] = seconds
    return pd.DataFrame(rows).drop(columns=20).assign(ratio=lambda t: t[2000] / t[200])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    measures = {one.__name__: one for one in (exposure, membership, counts, speed)}
    for name in sys.argv[2:] or measures:
        print(f"\n{name}\n{measures[name](Path(sys.argv[1])).round(2).to_string()}")
