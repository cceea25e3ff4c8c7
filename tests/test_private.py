"""`Prior` follows its declaration, and `Calibrated` keeps its guarantee."""

import inspect
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from scipy import stats

import synthlong as sl
from synthlong.generators.dosing import calibrated
from synthlong.generators.dosing.calibrated import GRAIN, release

pytestmark = [
    pytest.mark.filterwarnings("error::RuntimeWarning"),
    pytest.mark.filterwarnings("error::synthlong.errors.StatisticalWarning"),
]
DRUG = {"ka": 1.2, "cl": 4.0, "v": 40.0}
DESIGN = {"doses": [50, 100], "times": [0, 0.5, 1, 2, 4, 8, 12, 24]}
EXTRAS = {
    "covariates": {"WT": (70, 0.15)},
    "effects": {"cl": {"WT": 0.75}},
    "response": {"baseline": 100, "emax": -60, "ec50": 1, "kout": 0.2},
}


def study(n, typical=DRUG, **settings):
    return sl.Prior(typical, **DESIGN | settings).sample(n, seed=0).table


def test_a_fit_finds_what_the_prior_declares():
    typical, spread = DRUG | {"lag": 0.3}, {"ka": 0.4, "cl": 0.3, "v": 0.2}
    table = study(300, typical, spread=spread, limit=0.15, dropout=0.2, **EXTRAS)
    model = sl.PopulationModel(1, lag=True, covariates={"cl": ["WT"]}).fit(sl.Dosing(table))
    found = model.estimates_.estimate["CMT 2"]
    assert model.typical_ == pytest.approx(typical, rel=0.1)
    assert found["SD between subjects"].to_dict() == pytest.approx(spread, abs=0.06)
    assert found["effect", "WT on cl"] == pytest.approx(0.75, abs=0.3)
    assert model.models_["CMT 3"] == "turnover"
    assert (table.groupby("ID").TIME.max() < 24).mean() == pytest.approx(0.2, abs=0.07)


def test_an_infusion_without_variability_is_the_textbook_curve():
    prior = sl.Prior({"cl": 5, "v": 50}, [100], [1, 2, 5], spread={}, error=0, infusion=2)
    synthetic, hours = prior.sample(1), np.array([1, 2, 5])
    expected = 50 / 5 * -np.expm1(-0.1 * hours.clip(max=2)) * np.exp(-0.1 * (hours - 2).clip(0))
    np.testing.assert_allclose(synthetic.table.DV[1:], expected, rtol=1e-3)
    assert not synthetic.faults and synthetic.table.RATE[0] == 50


def test_the_prior_never_looks_at_data():
    prior = sl.Prior(DRUG, **DESIGN)
    before = prior.sample(seed=1).table
    pd.testing.assert_frame_equal(prior.fit(object()).sample(seed=1).table, before)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"typical": {"cl": 4}}, "needs cl and v"),
        ({"typical": DRUG | {"q": 1}}, "both or neither"),
        ({"typical": DRUG | {"cl": -1}}, "positive"),
        ({"typical": DRUG | {"CL": 1}}, "keys among"),
        ({"doses": []}, "doses= takes numbers"),
        ({"doses": [0]}, "needs a dose"),
        ({"times": ["noon"]}, "times= takes numbers"),
        ({"dropout": 20}, "up to 1"),
        ({"covariates": {"WT": 70}}, "median and a coefficient"),
        ({"covariates": {"AMT": (1, 1)}}, "no role has"),
        ({"covariates": ["WT"]}, "covariates= takes a dict"),
        ({"effects": {"cl": {"WT": 1}}}, "keys among"),
        ({"response": {"baseline": 1}}, "needs baseline, emax and ec50"),
        ({"epsilon": 0}, "epsilon= takes"),
        ({"epsilon": np.inf}, "epsilon= takes"),
        ({"correct": "WT"}, "correct= takes"),
        ({"subjects": 0}, "whole number"),
    ],
)
def test_wrong_declarations_are_named(settings, message):
    with pytest.raises(sl.InputError, match=message):
        sl.Calibrated(**{"typical": DRUG, "epsilon": 1, "subjects": 50} | DESIGN | settings)


def thinned(table, share):
    """This share of the subjects keep one sample, at a random time."""
    rng, who = np.random.default_rng(0), table.ID - table.ID.min()
    sparse, only = rng.random(who.max() + 1) < share, rng.choice(DESIGN["times"], who.max() + 1)
    return table[~sparse[who] | (table.EVID == 1) | (table.TIME == only[who])]


@pytest.mark.parametrize("correct", [["cl"], []])
@pytest.mark.parametrize("sparse", [0, 0.5, 1])
@pytest.mark.parametrize("factor", [0.4, 2.5])
def test_a_large_budget_has_no_bias(factor, sparse, correct):
    table = thinned(study(500 + 1500 * (sparse == 1), DRUG | {"cl": 4 * factor}), sparse)
    model = sl.Calibrated(DRUG, **DESIGN, subjects=500, epsilon=1e5, correct=correct).fit(table)
    assert model.typical_["cl"] == pytest.approx(4 * factor, rel=0.08 if sparse == 1 else 0.05)


def test_censoring_logs_and_named_endpoints_add_no_bias():
    table = study(500, DRUG | {"cl": 10, "v": 60}, limit=0.2)
    table = table.assign(DV=np.log(table.DV), DVID="plasma")
    settings = DESIGN | {"subjects": 500, "epsilon": 1e5, "limit": 0.2, "logged": True}
    with pytest.raises(sl.InputError, match="Column 'DVID' names the endpoints"):
        sl.Calibrated(DRUG, **settings).fit(table)
    model = sl.Calibrated(DRUG, **settings, endpoints="plasma").fit(table)
    assert model.typical_ == pytest.approx(DRUG | {"cl": 10, "v": 60}, rel=0.06)
    with pytest.warns(sl.StatisticalWarning, match="hardly measured"):
        sl.Calibrated(DRUG, **settings, endpoints="serum").fit(table)


def test_a_covariate_and_a_response_are_corrected():
    higher = EXTRAS["response"] | {"baseline": 150, "emax": -90}
    real = study(300, **EXTRAS | {"covariates": {"WT": (90, 0.15)}, "response": higher})
    model = sl.Calibrated(
        DRUG, **DESIGN, **EXTRAS, subjects=300, epsilon=1e5, correct=["WT", "response"]
    )
    drawn = model.fit(sl.Dosing(real)).sample(1000, seed=0).table
    assert drawn.WT.median() == pytest.approx(90, rel=0.04)
    assert drawn.DV[drawn.CMT == 3].mean() == pytest.approx(real.DV[real.CMT == 3].mean(), rel=0.04)


def odd_subjects(one):
    """Rows that would tip a table-wide guess, or break an unbounded statistic."""
    yield one
    yield one.assign(DV=one.DV * 1e200, WT=1e300)
    yield one.assign(DV=-one.DV, WT=-1)
    yield one.assign(DV=0, AMT=one.AMT * 1e-200)
    yield one.assign(DV=np.nan, WT=np.nan)
    yield one.assign(DV="BLQ", WT="heavy")
    yield one.assign(EVID=0)
    yield one.assign(CENS=1, CMT=2)
    yield one.assign(TIME=one.TIME * 1e12)
    yield one.iloc[::-1]
    yield pd.concat([one] * 30)
    yield pd.concat([one, one.assign(EVID=one.EVID * 4)])


def test_one_subject_moves_the_sums_by_no_more_than_the_noise_covers(monkeypatch):
    """Noise-free releases of neighbouring tables, with the same history of earlier releases."""
    table = thinned(study(14, limit=0.1, **EXTRAS), 0.3)
    rest, one = table[table.ID != table.ID.min()], study(1, limit=0.1, **EXTRAS)
    correct = ["cl", "v", "WT", "response"]
    model = sl.Calibrated(
        DRUG, **DESIGN, **EXTRAS, limit=0.1, subjects=14, epsilon=45, correct=correct
    )

    def released(data):
        calls = []

        def record(sums, epsilon):
            calls.append((sums, epsilon))
            return np.tile([100.0, 20.0], (len(sums), 1))

        monkeypatch.setattr(calibrated, "release", record)
        model.fit(data)
        assert len(calls) > 1 and sum(epsilon for _, epsilon in calls) == pytest.approx(45)
        return np.array([sums for sums, _ in calls])

    without, largest = released(rest), 0
    for odd in odd_subjects(one):
        moved = released(pd.concat([odd, rest])) - without
        assert (moved == released(odd)).all()  # nobody else's contribution changed
        largest = max(largest, abs(moved).max())
    assert largest == GRAIN


def test_the_noise_is_laplace_of_the_stated_scale_and_never_the_same():
    from opendp.mod import GLOBAL_FEATURES

    features, sums = set(GLOBAL_FEATURES), np.full((1000, 2), 3 * GRAIN)
    np.random.seed(0)
    first = release(sums, epsilon=1000)
    np.random.seed(0)
    assert (first != release(sums, epsilon=1000)).mean() > 0.99 and GLOBAL_FEATURES == features
    assert stats.kstest(first.ravel(), stats.laplace(3, 2).cdf).pvalue > 1e-7
    assert "seed" not in inspect.signature(sl.Calibrated.fit).parameters


def test_a_small_study_is_warned_before_any_data_are_read():
    with pytest.warns(sl.StatisticalWarning, match="too small.*epsilon = 0.1.*40 subjects"):
        model = sl.Calibrated(DRUG, **DESIGN, subjects=12, epsilon=0.1)
    with pytest.raises(sl.InputError, match="not fitted"):
        model.sample()


def test_the_saved_model_holds_nothing_but_the_declaration_and_the_release(monkeypatch, tmp_path):
    monkeypatch.setattr(calibrated, "release", lambda sums, _: np.full(sums.shape, 30.0) / [1, 9])
    tables = study(20), study(33, DRUG | {"cl": 9}, doses=[7], times=[3, 5]).assign(SITE="Bern")
    for place, table in enumerate(tables):
        model = sl.Calibrated(DRUG, **DESIGN, subjects=30, epsilon=1).fit(sl.Dosing(table))
        model.save(tmp_path / str(place))
    first, second = (checksum(tmp_path / name) for name in "01")
    assert first == second
    loaded = sl.load(tmp_path / "1")
    pd.testing.assert_frame_equal(loaded.sample(seed=0).table, model.sample(seed=0).table)


def checksum(path):
    with safe_open(path, "numpy") as file:
        return file.metadata()["sha256"]


@pytest.mark.parametrize("method", ["prior", "calibrated"])
def test_released_models_still_open(method):
    """Both have a clearance of about 4, and all of `EXTRAS`. They are never written again."""
    model = sl.load(Path(__file__).with_name("models") / "pk" / f"{method}-format-1.synthlong")
    drawn, expected = model.sample(300, seed=1).table, study(300, **EXTRAS)
    ratio = drawn.groupby("CMT").DV.median() / expected.groupby("CMT").DV.median()
    np.testing.assert_allclose(ratio[1:], 1, rtol=0.15)
