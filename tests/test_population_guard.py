"""`PopulationModel` keeps to its `risk`, and a guarded table is still a study."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from safetensors import safe_open

import synthlong as sl
from synthlong.columns.gate import Gate
from synthlong.datasets.trial import TRUTH, simulate_trial
from synthlong.evaluation.dosing.structure import check_validity
from synthlong.generators.budget import allowed_effect
from synthlong.pk.choice import Choices
from synthlong.pk.covariates import Term
from synthlong.pk.design.model import fit_design
from synthlong.pk.guard.budget import SHARES, Budget
from synthlong.pk.guard.pharmacology import noisy_population, recentred
from synthlong.pk.guard.statistics import Noisy
from synthlong.pk.population import Effect, Population, Residual
from synthlong.pk.study import fit_study

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def guarded(table, seed=0, **settings):
    return sl.PopulationModel(**{"compartments": 1} | settings).fit(sl.Dosing(table), seed=seed)


def test_noise_keeps_the_effect_size_that_it_is_planned_for():
    """The attacker adds up each subject's pull on 40 means of a random half."""
    rng = np.random.default_rng(0)
    people, gate, scores = rng.normal(size=(100, 40)), Gate.singly(50), []
    people -= people.mean(axis=0)
    members = np.array([rng.permutation(100) < 50 for _ in range(200)])
    for member in members:

        def means(noisy, own=people[member]):
            return [noisy.weighted(lambda w, x=x: x @ w / w.sum(), gate) for x in own.T]

        scores.append(people @ Budget(0.8, 50, rng).spend("design", means))
    scores = np.array(scores)
    effect = (scores[members].mean() - scores[~members].mean()) / scores[~members].std()
    assert effect == pytest.approx(0.8 * np.sqrt(SHARES["design"]), rel=0.12)


def test_the_parameters_of_members_and_outsiders_lie_equally_near():
    """The attacker reads the estimates, and knows how each subject would pull them."""
    study, rng = sl.Dosing(simulate_trial(40, days=1)), np.random.default_rng(0)
    whole = fit_study(study.records, study.shape, Choices(1, "proportional"))
    pulls, effects = whole.fit.scores, {False: [], True: []}
    for _ in range(40):
        member = rng.permutation(40) < 20
        half = whole.refit(study.records.take(np.flatnonzero(member))).fit
        budget = Budget(allowed_effect(0.2), 20, rng)
        noisy = budget.spend("estimates", lambda noisy, fit=half: noisy_population(fit, noisy))
        for key, model in ((False, half.model), (True, noisy)):
            score = -pulls @ (model.vector - whole.fit.model.vector)
            effects[key].append((score[member].mean() - score[~member].mean(), score.var()))
    exact, noisy = (np.mean(x, 0)[0] / np.sqrt(np.mean(x, 0)[1]) for x in effects.values())
    assert noisy < allowed_effect(0.2) < exact


@pytest.mark.parametrize(("n", "risk"), [(6, 0.2), (12, 0.05), (40, 0.05), (60, 0.2)])
def test_rules_and_keys_hold_at_every_setting(n, risk):
    rng = np.random.default_rng(n)
    table = simulate_trial(n, doses=(50, 200), days=2, marker=True, limit=0.2)
    low = rng.normal(80, 15, len(table)).round()
    table = table.assign(LOW=low, HIGH=low + rng.integers(1, 9, len(table)))
    model = guarded(table, risk=risk)
    fake = model.sample(200, seed=0)
    assert check_validity(sl.Dosing(table), fake)[0].passes.all() and not fake.faults
    drawn, drug = fake.table, "CMT == 2"
    assert drawn.dtypes.equals(table.dtypes) and set(drawn.AMT) == set(table.AMT)
    assert set(drawn.NTIME) == set(table.NTIME) and len(drawn) == 200 * len(table) / n
    assert (drawn.AMT == drawn.DOSE)[drawn.EVID == 1].all()
    assert n < 40 or not (drawn.LOW > drawn.HIGH).any()
    assert 0.4 < drawn.query(drug).DV.median() / table.query(drug).DV.median() < 2.5
    assert ("too small" in model.guard_) == (n < 40 or risk < 0.1)


def test_a_tiny_irregular_study_comes_back_valid(shared):
    study = sl.read_dosing(shared / "data" / "dosing" / "nimoData.csv")
    assert not check_validity(study, sl.PopulationModel().fit(study, seed=0).sample(seed=0))[1]


def test_limits_that_subjects_crowd_against_hold():
    table, rng = simulate_trial(90, days=2).drop(columns="NTIME"), np.random.default_rng(0)
    age, entry = (rng.integers(*ends, 90)[table.ID - 1] for ends in ((18, 66), (0, 60)))
    drawn = guarded(table.assign(AGE=age, TIME=table.TIME + entry).query("TIME <= 80"))
    drawn = drawn.sample(500, seed=0).table
    assert drawn.AGE.between(18, 65).all() and drawn.AGE.std() > 0.7 * age.std()
    assert drawn.TIME.max() <= 80 and (drawn.TIME > 79).mean() < 0.02


def test_a_large_study_gets_no_noise_on_its_estimates():
    model = guarded(simulate_trial(300, days=1), covariates={"v": ["WT"]})
    drawn = model.learned_.pharmacology.summaries["DV"].estimates.estimate
    assert drawn["typical", "cl"] == pytest.approx(model.typical_["cl"])
    assert model.guard_ and "noise" not in model.guard_
    assert not guarded(simulate_trial(12, days=1), risk=None).guard_


def test_the_file_holds_no_exact_statistic(tmp_path):
    table = simulate_trial(30, days=2, marker=True)
    model, exact = (guarded(table, covariates={"v": ["WT"]}, risk=risk) for risk in (0.2, None))
    assert_frame_equal(model.estimates_, exact.estimates_)
    assert model.typical_ == pytest.approx(TRUTH, rel=0.25) and model.plot_fit()

    def numbers(fitted):
        fitted.save(tmp_path / "model")
        with safe_open(tmp_path / "model", "numpy") as file:
            text = pd.Series(file.metadata()["model"]).str.findall(r"\d+\.\d+")[0]
            parts = [text, *(file.get_tensor(key).ravel() for key in file.keys())]
        found = np.concatenate([np.array(part, float) for part in parts])
        found = found[abs(found) < 1e9]
        return set(found[(found * 30_000).round(6) % 1 > 0])  # codes, plans and even shares

    own = numbers(exact)
    assert len(own) > 100 and sorted(own & numbers(model)) == []
    loaded = sl.load(tmp_path / "model")
    assert_frame_equal(loaded.sample(seed=1).table, model.sample(seed=1).table)
    assert loaded.guard_ == model.guard_ and np.isnan(loaded.objective_)
    assert loaded.estimates_[["se", "shrinkage"]].isna().all(axis=None)
    assert {(c.low, c.high) for c in loaded.shape_.covariates if c.name == "WT"} <= {
        (10, 100),
        (10, 1000),
    }
    with pytest.raises(sl.InputError, match="holds no residuals"):
        loaded.plot_fit()


def test_a_known_seed_does_not_give_the_noise_away():
    records = sl.Dosing(simulate_trial(12, days=1)).records
    first, again, other = (
        Budget.of(0.5, own, np.random.default_rng(0)).rng.random()
        for own in (records, records, records.take(np.arange(11)))
    )
    assert first == again != other


def test_round_centres_leave_the_model_as_it_was():
    records = sl.Dosing(simulate_trial(12, days=1)).records
    terms = {"a": Term(0, "log", 73.0), "b": Term(0, "linear", 66.0, 11.0)}
    effects = [Effect("cl", "a", 0.7), Effect("cl", "b", -0.2)]
    before = Population({"cl": 1.0}, {}, Residual({}), effects), terms
    centres = [
        model.centres({name: term(records, 1) for name, term in own.items()}, 12, 1)
        for model, own in (before, recentred(*before))
    ]
    np.testing.assert_allclose(*centres)


def test_what_the_protocol_fixes_costs_nothing():
    table = simulate_trial(30, days=5).drop(columns=["WT", "SEX"])
    noisy = Noisy(0, 30, np.random.default_rng(0))
    fit_design(sl.Dosing(table.assign(TIME=table.NTIME)), noisy)
    assert noisy.estimates == 0


def test_grades_and_heaps_keep_their_kind():
    table = simulate_trial(90, doses=(0, 200), marker=True)
    marker = table[table.CMT == 3]
    others = [
        marker.assign(CMT=4, DV=np.digitize(marker.DV, [60, 90]) * 2),
        marker.assign(CMT=5, DV=7.5),
        marker.assign(CMT=6, DV=np.exp(marker.DV / 20).round(2)),
    ]
    table = pd.concat([table[table.CMT < 3], *others]).sort_values(["ID", "TIME"], kind="stable")
    drawn = guarded(table).sample(300, seed=0).table
    assert set(drawn.DV[drawn.CMT == 4]) == {0, 2, 4} and set(drawn.DV[drawn.CMT == 5]) == {7.5}
    ours, theirs = (own[own.CMT > 3].groupby(["CMT", "DOSE"]).DV.mean() for own in (table, drawn))
    np.testing.assert_allclose(theirs, ours, rtol=0.35)


@pytest.mark.filterwarnings("ignore::synthlong.errors.StatisticalWarning")
@pytest.mark.parametrize("n", [8, 60])
def test_the_fallback_is_guarded(n, tmp_path):
    table = simulate_trial(n, days=1)
    table["DV"] = table.DV * 0 + np.random.default_rng(0).lognormal(4, 0.4, len(table)).round(1)
    guarded(table, compartments=None).save(tmp_path / "model")
    model = sl.load(tmp_path / "model")
    fake = model.sample(200, seed=0)
    assert model.fallback_ and model.guard_ and not fake.faults
    assert fake.table.DV.median() == pytest.approx(table.DV.median(), rel=0.4)


def test_a_wrong_budget_is_named():
    with pytest.raises(sl.InputError, match="risk must be"):
        sl.PopulationModel(risk=0)
