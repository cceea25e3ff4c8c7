"""The scorecard finds each kind of damage, and is quiet without any."""

import json

import numpy as np
import pytest

import synthlong as sl
from synthlong.datasets.trial import TRUTH, simulate_trial
from synthlong.evaluation.dosing.exposure import profiles
from synthlong.evaluation.dosing.scorecard import score_dosing
from synthlong.evaluation.dosing.structure import check_validity, compare_counts, find_copies


def make_trial(seed, n=60):
    table = simulate_trial(n, seed, days=2, marker=True, limit=0.2)
    dosed = table.TIME.where(table.EVID == 1).groupby(table.ID).ffill()
    level = (table.DV // 30).clip(0, 3)
    return table.assign(DV=table.DV.mask(table.CMT == 3, level), TAD=(table.TIME - dosed).round(2))


@pytest.fixture(scope="module")
def real():
    return sl.Dosing(make_trial(0))


@pytest.fixture(scope="module")
def second():
    return make_trial(1)


def scored(real, table):
    return score_dosing(real, real.like(table), np.random.default_rng(0))


def texts(findings):
    return " ".join(finding.text for finding in findings)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_second_real_trial_raises_nothing(real, seed):
    section = scored(real, make_trial(seed))
    assert not section.findings and section.metrics["dosing"]["valid"]


@pytest.mark.parametrize(
    "damage, words",
    [
        (lambda t: t.assign(EVID=t.EVID.mask(t.index == 1, 7)), "another event code in 1"),
        (lambda t: t.iloc[::-1], "out of order"),
        (lambda t: t.assign(CMT=t.CMT.replace(3, 9)), "no values of 'CMT 3'"),
        (lambda t: t[t.NTIME != 24].assign(TAD=np.nan), "stranded"),
        (lambda t: t.assign(DV=t.DV + 0.5 * (t.CMT == 3)), "no level of their scale"),
        (lambda t: t.assign(CENS=0, DV=t.DV.mask(t.CENS == 1, 0.1)), "without the flag"),
        (lambda t: t.assign(WT=t.WT + t.EVID), "static covariates change"),
        (lambda t: t.assign(TAD=t.TAD.to_numpy()[::-1]), "derived cells"),
    ],
)
def test_invalid_tables(real, second, damage, words):
    found = check_validity(real, real.like(damage(second)))[1]
    assert words in texts(found) and {finding.topic for finding in found} == {"rule"}


def test_lost_doses(real, second):
    table, found = compare_counts(real, real.like(second[second.NTIME < 24]), 5)
    assert table.ratio["doses"] == 0.5 and "'doses' is 1, against 2" in texts(found)


def test_one_copied_profile_is_found(real, second):
    mixed = second.copy()
    mixed.loc[mixed.ID == 9, ["DV", "CENS"]] = real.table.loc[
        real.table.ID == 3, ["DV", "CENS"]
    ].values
    table, found = find_copies(real, real.like(mixed))
    assert table.synthetic["profile"] == 1 / 60 and [f.topic for f in found] == ["disclosure"]


def test_lost_dose_proportionality(real, second):
    flat = second.assign(DV=second.DV.mask(second.CMT == 2, second.DV * 100 / second.DOSE), CENS=0)
    section = scored(real, flat)
    slope = section.metrics["dosing"]["exposure"]["slope of log AUC on log dose"]
    assert abs(slope["real"] - 1) < 0.2 and abs(slope["synthetic"]) < 0.2
    assert "slope of log AUC" in texts(section.findings)


def test_wrong_units_show_in_the_model_and_the_predictive_check(real, second):
    section = scored(real, second.assign(DV=second.DV * np.where(second.CMT == 2, 2, 1)))
    clearance = section.metrics["dosing"]["model"]["typical: cl"]
    assert clearance["real"] == pytest.approx(TRUTH["cl"], rel=0.15)
    assert clearance["synthetic"] == pytest.approx(TRUTH["cl"] / 2, rel=0.15)
    assert "'typical: cl'" in texts(section.findings) and "predictive" in texts(section.findings)


def test_area_matches_the_trapezoids_of_a_rising_curve():
    table = simulate_trial(12, days=1)
    table["DV"] = (table.TIME * table.ID).where(table.EVID == 0)
    areas = table[table.EVID == 0].groupby("ID").apply(lambda t: np.trapezoid(t.DV, t.TIME))
    assert np.allclose(profiles(sl.Dosing(table).records, 0).auc, areas)


@pytest.mark.parametrize(
    "reduce",
    [
        lambda t: t[t.ID == 1],
        lambda t: t[t.EVID == 1],
        lambda t: t[t.EVID == 0],
        lambda t: t.rename(columns=str.lower).drop(columns=["tad", "cens", "ntime"]),
    ],
)
def test_any_tools_table_gets_a_report(real, second, reduce):
    report = sl.evaluate(real, reduce(second))
    assert json.dumps(report.metrics["dosing"], allow_nan=False)
    assert report.metrics["dosing"]["counts"]["doses"]["real"] == 2


def test_what_cannot_be_computed_says_why():
    sparse = [t[t.NTIME.isin([0, 8])] for t in (simulate_trial(9, seed) for seed in (0, 1))]
    section = scored(sl.Dosing(sparse[0]), sparse[1])
    assert section.metrics["dosing"]["exposure"] is None
    assert "AUC and Cmax are not compared: fewer than" in section.intro
