"""Population fits beside a textbook FOCE in SciPy, and a large study from file to file.

python benchmarks/pk_speed.py FOLDER

FOLDER holds theo_sd.csv and warfarin.csv (nlmixr2data) and case1_pkpd.csv.gz (xgxr).
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import least_squares, minimize
from threadpoolctl import threadpool_limits

import synthlong as sl
from synthlong.pk.choice import Choices
from synthlong.pk.study import fit_study


def seconds(function, *arguments, repeats=5):
    """The last result, and the median CPU time."""
    spent = []
    for _ in range(repeats):
        start = time.process_time()
        result = function(*arguments)
        spent.append(time.process_time() - start)
    return result, float(np.median(spent))


def textbook(study: sl.Dosing, start: dict[str, float]) -> float:
    """The same objective for one oral dose: subject by subject, with numerical gradients."""
    records = study.records
    doses = np.bincount(records.subject, records.amount)
    rows = [(records.subject == i) & (records.endpoint == 0) for i in range(len(study))]
    modes = np.zeros((len(study), 3))

    def residuals(effects, values, subject):
        ka, cl, v = np.exp(values[:3] + np.exp(values[3:6]) * effects)
        t, y = records.time[rows[subject]], records.value[rows[subject]]
        curve = doses[subject] * ka / (v * ka - cl) * (np.exp(-cl / v * t) - np.exp(-ka * t))
        return np.r_[(y - curve) / np.exp(values[6]), effects]

    def objective(values):
        total = 2 * values[6] * np.sum(rows)
        for i, mode in enumerate(modes):
            found = least_squares(residuals, mode, method="lm", args=(values, i), xtol=1e-12)
            total += 2 * found.cost + np.linalg.slogdet(found.jac.T @ found.jac)[1]
            mode[:] = found.x
        return total

    values = np.log([*start.values(), 0.3, 0.3, 0.3, 1])
    return minimize(objective, values, method="L-BFGS-B", options={"eps": 1e-3, "ftol": 1e-6}).fun


def file_to_file(source: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        synthetic = sl.PopulationModel(risk=None).fit(sl.read_dosing(source), seed=0).sample(seed=1)
        sl.write_table(synthetic.table, Path(folder, "synthetic.csv"))


def main(folder: Path) -> None:
    plain = sl.PopulationModel(compartments=1, error="additive", risk=None)
    for name in ("theo_sd.csv", "warfarin.csv"):
        study = sl.read_dosing(folder / name)
        fit, curve = seconds(fit_study, study.records, study.shape, Choices(1, "additive"))
        whole, search = (
            seconds(plain.fit, study)[1],
            seconds(sl.PopulationModel(risk=None).fit, study)[1],
        )
        start = {name: float(f"{value:.1g}") for name, value in plain.typical_.items()}
        objective, slow = seconds(textbook, study, start, repeats=1)
        print(
            f"{name}: the curve {curve:.2f} s, the whole generator {whole:.2f} s, with the search "
            f"{search:.2f} s; textbook {slow:.1f} s, ratio {slow / curve:.0f}, objective "
            f"{objective - fit.fit.objective:+.2f}"
        )
    source = folder / "case1_pkpd.csv.gz"
    print(f"{source.name}: file to file {seconds(file_to_file, source, repeats=1)[1]:.1f} s")
    table = sl.read_dosing(source).table
    larger = sl.Dosing(pd.concat([table.assign(ID=table.ID + 1000 * i) for i in range(10)]))
    spent = seconds(sl.PopulationModel(risk=None).fit, larger, repeats=1)[1]
    print(f"ten copies of it: fit {spent:.1f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore", sl.ProtectionWarning)
    with threadpool_limits(1):
        main(Path(sys.argv[1]))
