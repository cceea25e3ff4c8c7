"""The default generator keeps its budget, and the audit's estimate is right where that is known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import synthlong as sl
from synthlong.evaluation.privacy.membership import Traces, guess, measure_risk
from synthlong.generators.chain.guard import choose_relay
from synthlong.panel import Panel
from synthlong.rules.core import breakers
from synthlong.stats.workers import private_stream


def shadow_risk(people, generate, pairs, rng):
    n, find = len(people), Traces(people)
    halves = [rng.permutation(n) < n // 2 for _ in range(pairs)]
    member = np.array([side for half in halves for side in (half, ~half)])
    traces = np.array([find(generate(people[side]))[0] for side in member])
    return measure_risk(guess(traces, member), member, np.arange(n), rng)


@pytest.mark.parametrize("pairs", [1, 2, 6])
@pytest.mark.parametrize("noise", [0, 3])
def test_the_estimate_is_not_under_the_known_advantage(pairs, noise):
    """The generator keeps the means, with `noise` times their sampling variance added."""
    rng, n, d = np.random.default_rng(0), 400, 80

    def generate(train):
        centre = train.mean(axis=0) + rng.normal(size=d) * np.sqrt(noise / n)
        return centre + rng.normal(size=(4 * n, d))

    found = [shadow_risk(rng.normal(size=(2 * n, d)), generate, pairs, rng) for _ in range(4)]
    truth = 2 * norm.cdf(np.sqrt(d / (n * (0.5 + 1 / 4 + noise))) / 2) - 1
    error = np.mean([risk.advantage for risk in found]) - truth
    assert -0.03 < error < (0.07 if pairs == 1 else 0.03)


def test_a_generator_that_ignores_its_data_is_within_any_budget():
    for rng in np.random.default_rng(0).spawn(10):
        people = rng.lognormal(size=(200, 40))
        risk = shadow_risk(people, lambda _, rng=rng: rng.lognormal(size=(400, 40)), 3, rng)
        assert not risk.exceeds(0.1) and risk.interval[0] < 0.03


def test_a_smaller_budget_or_cohort_gets_a_smaller_relay(clinic):
    def relay(table, **options):
        return sl.VisitChain(**options).fit(sl.Cohort(table, "patient", "seen"), 0).learned_.relay

    few = clinic[clinic.patient < "P0100"]
    assert relay(few, risk=None) == 0 < relay(few, risk=0.1) < relay(few) < relay(clinic)


def test_a_large_cohort_is_not_guarded():
    table = sl.simulate_nutrition(1000).table[["pers_ID", "sex", "visit", "alter", "bmi", "zuzu_p"]]
    real = sl.Cohort(table, "pers_ID", "visit")
    guarded, bare = (sl.VisitChain(risk=risk).fit(real, 0) for risk in (0.2, None))
    assert not guarded.guard_ and guarded.sample(50, 0).table.equals(bare.sample(50, 0).table)


@pytest.mark.parametrize("subjects", [10, 14, 30, 80])
def test_rules_and_columns_survive_the_hardest_guard(clinic, subjects):
    table = clinic[clinic.patient < f"P{subjects:04}"]
    table = table.assign(sparse=table.weight.where(table.patient < "P0010"))
    real = sl.Cohort(table, "patient", "seen")
    for seed in range(4):
        fake = sl.VisitChain(risk=0.05).fit(real, seed).sample(300, seed)
        assert list(fake.table) == list(table) and fake.table["sparse"].notna().any()
        assert not breakers(real.rule_set, fake.panel).any()


def test_a_saved_model_keeps_its_guard_and_an_old_one_claims_none(clinic, tmp_path):
    model = sl.VisitChain(risk=0.1).fit(sl.Cohort(clinic, "patient", "seen"), 0)
    model.save(tmp_path / "model")
    loaded = sl.load(tmp_path / "model")
    assert loaded.risk == 0.1 and loaded.guard_ == model.guard_ != ""
    old = sl.load(Path(__file__).with_name("models") / "chain-format-3.synthlong")
    assert old.risk is None and old.guard_ == ""


def test_the_seed_alone_does_not_give_the_relay():
    a, b, c = (private_stream(np.random.default_rng(0), np.r_[1, x]).random() for x in (2, 2, 3))
    assert a == b != c


def test_a_relay_is_topped_up_only_for_a_column_that_it_lacks():
    values = np.c_[np.arange(50.0), np.where(np.arange(50) % 20 == 19, 1, np.nan)]
    relay = choose_relay(Panel(values, np.arange(50), np.arange(50)), 12, 2)
    assert relay.values[:, 0].tolist() == [*range(12), 19, 39]


@pytest.mark.parametrize("risk", [0, 0.01, 1, -0.2, "0.2", float("nan")])
def test_a_budget_that_cannot_be_kept_is_refused(risk):
    with pytest.raises(sl.InputError, match="The risk must be"):
        sl.VisitChain(risk=risk)


def test_a_linked_subject_whose_values_allow_no_history_does_not_stop_the_others():
    """Another table's blurred model may start a subject later than this one ever does."""
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"id": range(200), "consent": rng.integers(0, 40, 200)})
    visits = people.loc[people.index.repeat(3)].reset_index(drop=True)
    day = visits.pop("consent") + visits.index % 3 * 30 + rng.integers(0, 20, 600)
    visits = visits.assign(day=day, x=rng.normal(size=600).round(2))
    real = sl.Spec(id="id", time="day", rules=["day >= consent"]).read(visits, people)
    model, given = sl.VisitChain(risk=None).fit(real, 0), people[:20].copy()
    given.loc[0, "consent"] = 5000
    fake = model.sample(given=given, seed=0).table.merge(given)
    assert fake.id.nunique() >= 19 and (fake.day >= fake.consent)[fake.id > 0].all()
