"""`PopulationModel` on studies with a known truth, on odd ones, and on public ones."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import synthlong as sl
from synthlong.datasets.trial import TRUTH, simulate_trial
from synthlong.evaluation.dosing.exposure import profiles
from synthlong.pk.curves import Timeline, concentrations
from synthlong.pk.nca import dose_slope, summarize
from synthlong.pk.study import fit_study

pytestmark = [
    pytest.mark.filterwarnings("error::RuntimeWarning"),
    pytest.mark.filterwarnings("error::synthlong.errors.StatisticalWarning"),
]
HOURS = [0.25, 0.5, 1, 2, 4, 6, 8, 12, 24]
ORAL = {"ka": 1.0, "cl": 5.0, "v": 30.0}


def period(dose, hours=HOURS, **columns):
    rows = pd.DataFrame([{"TIME": 0, "AMT": 100, "CMT": 1} | dose, *({"TIME": t} for t in hours)])
    return rows.fillna({"CMT": 2}).fillna(0).assign(**columns)


def simulated(plan, typical, n=36, between_occasions=0.0):
    """Everyone follows `plan`. Doses in compartment 1 are absorbed if there is a `ka`."""
    rng, table = np.random.default_rng(0), pd.concat([plan.assign(ID=i) for i in range(n)])
    full = table.reindex(columns=["RATE", "II", "OCC"], fill_value=0)
    timeline = Timeline.of(
        table.TIME,
        table.AMT,
        subject=table.ID,
        duration=table.AMT / full.RATE.replace(0, np.inf),
        depot=(table.CMT == 1) & ("ka" in typical),
        steady=full.II,
        period=full.OCC,
        occasion=full.OCC,
    )
    own = {k: x * rng.lognormal(0, 0.25 * (k != "lag"), (n, 1)) for k, x in typical.items()}
    own["cl"] = own["cl"] * rng.lognormal(0, between_occasions, (n, 2))
    true = concentrations(timeline, own)
    table = table.reset_index(drop=True).assign(DV=np.nan)
    table.loc[table.AMT == 0, "DV"] = (true * rng.lognormal(0, 0.1, len(true))).round(5)
    return table


def fitted(table, **settings):
    return sl.PopulationModel(**settings, risk=None).fit(sl.Dosing(table), seed=0)


def quartiles(study, endpoint=0):
    return np.quantile(study.records.value[study.records.endpoint == endpoint], [0.25, 0.5, 0.75])


@pytest.mark.parametrize(
    ("plan", "typical"),
    [
        (period({}), {"cl": 5, "v": 30}),
        (period({}), ORAL | {"lag": 0.4}),
        (period({"RATE": 100}), {"cl": 5, "v": 10, "q": 8, "v2": 40}),
        (period({}, [*HOURS, 48, 72]), ORAL | {"q": 3, "v2": 80}),
        (period({"SS": 1, "II": 24}), ORAL),
        (pd.concat([period({"CMT": 2}, OCC=0), period({}, OCC=1)]), ORAL | {"f": 0.5}),
    ],
    ids=["bolus", "lag", "infusion", "two compartments", "steady state", "oral and intravenous"],
)
def test_the_true_model_is_chosen(plan, typical):
    model = fitted(table := simulated(plan, typical))
    assert model.typical_ == pytest.approx(typical, rel=0.2)
    synthetic = model.sample(300, seed=0)
    assert not synthetic.faults
    np.testing.assert_allclose(quartiles(synthetic), quartiles(sl.Dosing(table)), rtol=0.15)


def test_variation_between_occasions_is_found_and_drawn():
    plan = pd.concat([period({}, OCC=0), period({}, OCC=1)])
    model = fitted(simulated(plan, ORAL, 60, between_occasions=0.25))
    for found in (model, sl.PopulationModel(1, occasions=True).fit(model.sample(100, seed=0))):
        between = found.estimates_.estimate["DV", "SD between occasions"]
        assert between["cl"] == pytest.approx(0.25, abs=0.06) and between["v"] < 0.08


@pytest.fixture(scope="module")
def trial():
    return sl.Dosing(simulate_trial(120, doses=(0, 30, 100, 300), marker=True, limit=0.2))


@pytest.fixture(scope="module")
def model(trial):
    return sl.PopulationModel(risk=None).fit(trial, seed=0)


def test_weight_censoring_and_the_response_survive(trial, model):
    synthetic = model.sample(600, seed=0)
    again = fit_study(trial.records, trial.shape).refit(synthetic.records).estimates.estimate
    assert again["typical"].to_dict() == pytest.approx(TRUTH, rel=0.12)
    assert again["effect", "WT on v"] == pytest.approx(1, abs=0.35)
    assert synthetic.table.CENS.mean() == pytest.approx(trial.table.CENS.mean(), rel=0.2)
    real, drawn = (
        t[t.CMT == 3].groupby(["DOSE", "NTIME"]).DV.mean() for t in (trial.table, synthetic.table)
    )
    assert (real - drawn).abs().max() < 6


def test_each_curve_follows_that_subjects_own_doses(model):
    table = model.sample(600, seed=0).table.query("0 < DOSE and TIME < 12 and CMT < 3")
    peak = summarize(table.ID, table.TIME, table.DV).cmax
    assert dose_slope(table.groupby("ID").AMT.max()[peak.index], peak) == pytest.approx(1, abs=0.04)


def test_units_do_not_matter():
    table = simulate_trial(24, days=1)
    other = table.assign(TIME=table.TIME * 60, NTIME=table.NTIME * 60, DV=table.DV * 1e6)
    hours, minutes = fitted(table).typical_, fitted(other).typical_
    scaled = {"ka": minutes["ka"] * 60, "cl": minutes["cl"] * 6e7, "v": minutes["v"] * 1e6}
    assert scaled == pytest.approx(hours, rel=0.01)


def test_zeros_stand_for_values_below_a_limit():
    table = simulate_trial(60, days=1)
    model = fitted(table := table.assign(DV=table.DV.mask(table.DV < 0.5, 0)))
    assert model.typical_ == pytest.approx(TRUTH, rel=0.15)
    drawn = model.sample(400, seed=0).table.DV
    assert (drawn == 0).mean() == pytest.approx((table.DV == 0).mean(), abs=0.04)
    assert not drawn.between(0, 0.5, inclusive="neither").any()


def test_values_rounded_to_zero_keep_their_share():
    table = simulate_trial(40, doses=[100], days=1).round({"DV": 0})
    drawn = fitted(table).sample(400, seed=0).table.DV
    assert (drawn == 0).mean() == pytest.approx((table.DV == 0).mean(), abs=0.04)


def test_a_trough_listed_after_its_bolus_stays_a_trough():
    table = simulated(period({}, [0, *HOURS]), {"cl": 5, "v": 30})
    table.loc[(table.TIME == 0) & (table.AMT == 0), "DV"] = 0
    model = fitted(table)
    assert model.typical_ == pytest.approx({"cl": 5, "v": 30}, rel=0.15)
    assert (model.sample(seed=0).table.query("TIME == 0 and AMT == 0").DV == 0).all()


def test_a_few_mislabelled_tubes_do_not_widen_every_profile():
    table = simulate_trial(40, days=2)
    table.loc[table.DV.dropna().index[5::90], "DV"] *= 30
    model = fitted(table)
    assert "outliers left out" in model.models_["DV"]
    assert model.estimates_.estimate["DV", "residual SD"].max() < 0.2


def test_one_subject_in_another_unit_does_not_widen_the_population():
    table = simulate_trial(20, days=1)
    model = fitted(table.assign(DV=table.DV.where(table.ID != 3, table.DV * 1000)))
    assert model.estimates_.estimate["DV", "SD between subjects", "cl"] < 0.45


def test_data_without_noise_are_fitted():
    table = simulated(period({}), ORAL)
    own = {name: x * np.random.default_rng(0).lognormal(0, 0.2, 36) for name, x in ORAL.items()}
    exact = concentrations(Timeline.of(table.TIME, table.AMT, subject=table.ID, depot=True), own)
    table.loc[table.AMT == 0, "DV"] = exact
    assert fitted(table).typical_ == pytest.approx(ORAL, rel=0.1)


def test_other_endpoints_keep_their_kind():
    table, rng = simulate_trial(48, doses=(0, 50, 200), marker=True), np.random.default_rng(0)
    drug, marker = table[table.CMT == 2], table[table.CMT == 3]
    others = [
        drug.assign(CMT=4, DV=(drug.DV * rng.lognormal(-2, 0.1, len(drug))).round(4)),
        marker.assign(CMT=5, DV=np.digitize(marker.DV, [60, 90]) * 2),
        marker.assign(CMT=6, DV=rng.poisson(marker.DV / 8)),
        marker.assign(CMT=7, DV=7.5),
        marker[marker.NTIME < 0].assign(CMT=8),
    ]
    table = pd.concat([table, *others]).sort_values(["ID", "TIME"], kind="stable")
    model = fitted(table)
    assert "compartment" in model.models_["CMT 4"] and "probit" in model.models_["CMT 5"]
    drawn = model.sample(400, seed=0).table
    grades, counts = drawn[drawn.CMT == 5], drawn.DV[drawn.CMT == 6]
    assert set(grades.DV) == {0, 2, 4} and set(drawn.DV[drawn.CMT == 7]) == {7.5}
    assert (counts % 1 == 0).all() and counts.min() >= 0
    real = table[table.CMT == 5].groupby("DOSE").DV.mean()
    assert (grades.groupby("DOSE").DV.mean() - real).abs().max() < 0.3


def test_it_says_when_no_model_fits_and_falls_back(tmp_path):
    table = simulate_trial(30, days=1)
    table["DV"] = table.DV * 0 + np.random.default_rng(0).lognormal(4, 0.4, len(table)).round(1)
    with pytest.warns(sl.StatisticalWarning, match="No population model fits.*Pca"):
        model = fitted(table)
    with pytest.raises(sl.InputError, match="do not follow the doses"):
        _ = model.typical_
    model.save(tmp_path / "model")
    synthetic = sl.load(tmp_path / "model").sample(200, seed=0)
    assert "Pca" in model._repr_html_() and not synthetic.faults
    np.testing.assert_allclose(quartiles(synthetic), quartiles(sl.Dosing(table)), rtol=0.15)
    with pytest.warns(sl.StatisticalWarning, match="in doubt"):
        assert not fitted(table, compartments=1).fallback_


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"compartments": 3}, "compartments= must be 1, 2"),
        ({"error": "log"}, "error= must be"),
        ({"route": "iv", "lag": True}, "Only absorbed doses"),
        ({"covariates": ["WT"]}, "covariates= must be"),
        ({"covariates": {"cl": {"WT": "high"}}}, "covariates= must be"),
        ({"covariates": {"cl": ["WGT"]}}, "did you mean 'WT'"),
        ({"covariates": {"q": ["WT"]}, "compartments": 1}, "the model has ka, cl, v"),
        ({"occasions": True}, "needs a second occasion"),
    ],
)
def test_wrong_settings_are_named(settings, message):
    with pytest.raises(sl.InputError, match=message):
        fitted(simulate_trial(12, days=1), **settings)


def test_a_saved_model_draws_and_shows_the_same(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = sl.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.sample(seed=3).table, model.sample(seed=3).table)
    pd.testing.assert_frame_equal(loaded.estimates_, model.estimates_)
    assert loaded.plot_fit().data_url() == model.plot_fit().data_url()
    assert all(len(loaded.sample(1, seed)) == 1 for seed in range(12))  # some are on placebo


def test_the_released_model_still_opens():
    """It was fitted to `simulate_trial(30, marker=True)`, and is never written again."""
    model = sl.load(Path(__file__).with_name("models") / "pk" / "population-format-1.synthlong")
    real, synthetic = sl.Dosing(simulate_trial(30, marker=True)), model.sample(300, seed=0)
    for endpoint in (0, 1):
        np.testing.assert_allclose(quartiles(synthetic, endpoint), quartiles(real, endpoint), 0.15)


@pytest.mark.parametrize(
    "name",
    ["moxo.csv", "nimoData.csv", "pef.csv", "pheno.dta", "theo_md.csv", "warfarin.csv"],
)
def test_public_studies_get_a_model_and_keep_their_values(shared, name):
    study = sl.read_dosing(shared / "data" / "dosing" / name)
    synthetic = sl.PopulationModel(risk=None).fit(study, seed=0).sample(400, seed=0)
    assert not synthetic.faults
    if len(study) > 12:  # the quartiles of nimoData's three subjects per dose are mostly chance
        np.testing.assert_allclose(quartiles(synthetic), quartiles(study), rtol=0.25)
    least = quartiles(study)[0] / 4
    real, drawn = (
        np.log(x.records.value[x.records.endpoint == 0].clip(least)) for x in (study, synthetic)
    )
    assert abs(drawn.mean() - real.mean()) < 0.12 and 0.8 < drawn.std() / real.std() < 1.25


def test_weight_scales_clearance_where_doses_go_by_weight(shared):
    study = sl.read_dosing(shared / "data" / "dosing" / "warfarin.csv")
    synthetic = sl.PopulationModel(risk=None).fit(study, seed=0).sample(800, seed=0)
    real, drawn = (np.log(profiles(x.records, 0).auc).std() for x in (study, synthetic))
    assert drawn / real == pytest.approx(1, abs=0.25)  # two standard errors, for 32 subjects


def test_a_crossover_keeps_its_slope_spread_and_periods(shared):
    def exposure(table):
        profile = table.groupby(["ID", "OCC"]).ngroup()
        area = summarize(profile, table.TIME, table.DV.where(table.MDV == 0)).auc.dropna()
        return (
            dose_slope(table.AMT.groupby(profile).sum()[area.index], area),
            np.log(area).std(),
            len(area),
        )

    study = sl.read_dosing(shared / "data" / "dosing" / "mavoglurant.csv")
    model, real = sl.PopulationModel(risk=None).fit(study, seed=0), exposure(study.table)
    slope, spread, periods = np.mean([exposure(model.sample(seed=i).table) for i in range(10)], 0)
    assert abs(slope - real[0]) < 0.15 and 0.8 < spread / real[1] < 1.25
    assert periods == pytest.approx(real[2], rel=0.05)
