"""Switch off each part of VisitChain in turn, and see how much worse the outside scorer finds it.

    python benchmarks/ablation.py [--parts heaps,raking] [--cohorts pbcseq,ohio] [--splits 0,1,2]
                                  [--rows 3000] [--csv FILE]

nbs/guide/09_chain_parts.ipynb has the method and the results.
"""

import argparse
import pkgutil
import warnings
import zlib
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

import lightgbm
import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from more_cohorts import COHORTS
from sklearn.metrics import roc_auc_score

import synthlong as sl

FIGURES = ["detect", "js", "corr", "coef"]


def wrapped(name: str, new):
    """A patch that calls `new` with the original function and its arguments."""
    name = f"synthlong.{name if name.startswith('stats') else f'generators.chain.{name}'}"
    old = pkgutil.resolve_name(name)
    return patch(name, lambda *args, **options: new(old, *args, **options))


def gives(value):
    return lambda *_: value


def zero(slots):
    """Blanks some features after the function has written them."""

    def call(old, where, history, turn):
        old(where, history, turn)
        history.features[:, slots(where, turn)] = 0

    return call


def without(*fields: str):
    """Fits an encoder without what these fields hold."""
    nothing = {"waves": None, "degree": 0, "knots": np.empty(0)}
    return lambda old, *args: replace(old(*args), **{name: nothing[name] for name in fields})


def parts() -> dict:
    """For each part, the function to replace and what replaces it."""
    return {
        "atoms of numbers": ("fitting._number_atoms", gives([])),
        "strata": ("location_scale.fit_strata", lambda old, *a: old(*a[:-1], np.inf)),
        "waves": ("features.fit_encoder", without("waves")),
        "spread": ("location_scale._spread", lambda _, logged: np.ones_like(logged)),
        "mixture": ("fitting.Comparison.mixture", gives((-np.inf, None))),
        "heaps": ("fitting.fit_heaps", gives([])),
        "raking": ("fitting.rake", gives([])),
        "boosted trees": ("stats.regression.fit_trees", gives(None)),
        "dynamics": ("history._enter_past", zero(lambda where, turn: where.slots[turn].dynamics)),
        "interactions": ("context.interactions", lambda _, where, turn, x: x[:, :0]),
        "polynomials": ("features.fit_encoder", without("degree")),
        "splines": ("features.fit_encoder", without("knots")),
        "propensity": ("walk.fit_propensity", gives(None)),
        "deadlines": ("features.fit_deadlines", gives([])),
        "tilt": ("model.fit_tilt", gives(None)),
        "tilt: trees": ("tilt.tell_apart", gives(lambda x: np.zeros(len(x)))),
        "tilt: moments": ("tilt.balance", lambda old, x, a, y, *rest: old(0 * x, a, 0 * y, *rest)),
    }


def common_random_numbers(split: int, fits: dict, trees: bool) -> list:
    """Patches by which a column's fit, and its time, do not depend on what happened before it."""

    def column(old, data):
        rng = np.random.default_rng([split, zlib.crc32(data.values)])
        return old(replace(data, rng=rng))

    def regression(old, x, y, gate, rng=None, hints=None):
        seed = rng and int(rng.integers(2**60))
        key = (x.shape, zlib.crc32(x.tobytes()), zlib.crc32(y.tobytes()), seed, trees or not rng)
        if key not in fits:
            fits[key] = old(x, y, gate, rng and np.random.default_rng(seed), hints)
        return fits[key]

    users = [f"{module}.fit_regression" for module in ("context", "fitting", "location_scale")]
    return [wrapped("walk.fit_column", column), *(wrapped(name, regression) for name in users)]


def detection(real: pd.DataFrame, fake: pd.DataFrame) -> float:
    """The scorer's AUC, with smaller trees and three folds, which is five times as fast."""
    x = pd.concat([real, fake]).to_numpy(float)
    y, folds, found = np.arange(len(x)) >= len(real), np.arange(len(x)) % 3, []
    settings = {"objective": "binary", "num_leaves": 8, "learning_rate": 0.25, "max_bin": 63}
    settings |= {"feature_fraction": 0.3, "num_threads": 1, "force_col_wise": True, "verbose": -1}
    for held in folds == np.arange(3)[:, None]:
        trees = lightgbm.train(settings, lightgbm.Dataset(x[~held], y[~held]), 40)
        found.append(roc_auc_score(y[held], trees.predict(x[held], num_threads=1)))
    return float(np.mean(found))


def prepare(name: str, split: int, rows: int):
    """A cohort of about `rows` rows at most, and a function that scores a table against it."""
    import yardstick

    c, rng = replace(COHORTS[name], split_seed=split), np.random.default_rng(split)

    def capped(half: pd.DataFrame) -> pd.DataFrame:
        ids = half[c.id].unique()
        return half[half[c.id].isin(ids[rng.random(len(ids)) < rows / len(half)])]

    raw, held = map(capped, c.split())
    train, held = (yardstick.numeric(c, half, raw) for half in (raw, held))
    cells, unseen = yardstick.wide(c, train), yardstick.trajectories(c, held)
    fit = smf.ols(c.model, train).fit()
    errors = fit.get_robustcov_results("cluster", groups=train[c.id][fit.resid.index]).bse

    def score(table: pd.DataFrame) -> dict[str, float]:
        fake = yardstick.numeric(c, table, raw)
        drawn = yardstick.wide(c, fake).reindex(columns=cells.columns)
        estimates = smf.ols(c.model, fake).fit().params.reindex(fit.params.index).fillna(0)
        return {
            "detect": detection(unseen, yardstick.trajectories(c, fake)),
            "js": yardstick.js_distance(c, cells, drawn),
            "corr": yardstick.correlation_error(cells, drawn),
            "coef": ((estimates - fit.params).abs() / errors).mean(),
        }

    return sl.Cohort(raw, c.id, c.time), score


def ablate(name: str, split: int, rows: int, chosen: dict):
    """Each part's figures less those of the whole. A part that changes nothing here has none."""
    (real, score), fits, wholes = prepare(name, split, rows), {}, {}

    def draw(tilted: bool, *patches, trees: bool = True) -> pd.DataFrame:
        with ExitStack() as stack:
            if not tilted:
                stack.enter_context(patch("synthlong.generators.chain.model.MIN_TILTED", np.inf))
            for one in [*common_random_numbers(split, fits, trees), *patches]:
                stack.enter_context(one)
            model = sl.VisitChain(risk=None).fit(real, split)
            return model.sample(max(len(real), 600), split).table

    for part, change in chosen.items():
        if (tilted := part.startswith("tilt")) not in wholes:
            whole = draw(tilted)
            wholes[tilted] = whole, score(whole)
        whole, figures = wholes[tilted]
        table = draw(tilted, wrapped(*change), trees=part != "boosted trees")
        if not table.equals(whole):
            losses = {figure: value - figures[figure] for figure, value in score(table).items()}
            yield {"part": part, "cohort": name, "split": split} | losses


def summary(losses: pd.DataFrame) -> pd.DataFrame:
    """The mean loss and its standard error, in thousandths."""
    groups = (1000 * losses[FIGURES]).groupby(losses.part, sort=False)
    table = groups.mean().map("{:+.1f} ± ".format) + groups.sem().map("{:.1f}".format)
    return table.join(losses.groupby("part").cohort.agg(cohorts="nunique", pairs="size"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", default=",".join(parts()))
    parser.add_argument("--cohorts", default=",".join(COHORTS))
    parser.add_argument("--splits", default="0,1,2")
    parser.add_argument("--rows", type=int, default=3000)
    parser.add_argument("--csv")
    given, found = parser.parse_args(), []
    warnings.simplefilter("ignore")
    chosen = {part: parts()[part] for part in given.parts.split(",")}
    for split in map(int, given.splits.split(",")):
        for name in given.cohorts.split(","):
            found += ablate(name, split, given.rows, chosen)
            if given.csv:
                pd.DataFrame(found).to_csv(given.csv, index=False)
    print(summary(pd.DataFrame(found)).to_string())
