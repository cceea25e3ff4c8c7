"""What VisitChain must keep of tables with a known make-up."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import synthlong as sl
from synthlong.columns.gate import Gate
from synthlong.generators.chain.context import context_at
from synthlong.generators.chain.encoders import fit_encoder
from synthlong.generators.chain.features import fit_feature_map
from synthlong.generators.chain.history import replay
from synthlong.generators.chain.location_scale import unconditional
from synthlong.stats.quantiles import Tabulated, fit_marginal
from synthlong.stats.regression import fit_regression


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def visits(subjects, each):
    return pd.DataFrame(
        {"id": np.repeat(range(subjects), each), "t": np.tile(range(each), subjects)}
    )


def synthetic(table, n=1000, **roles):
    real = sl.Cohort(table, "id", "t", **roles)
    return sl.VisitChain().fit(real, seed=0).sample(n, seed=0).table


def test_a_small_count_keeps_its_correlation(rng):
    school = rng.normal(12, 2, 250).round()
    years = (3 - 0.5 * (school - 12) + rng.normal(0, 1, 250)).round().clip(0)
    table = visits(250, 1).assign(school=school, years=years)
    fake = synthetic(table)
    assert fake.school.corr(fake.years) == pytest.approx(table.school.corr(table.years), abs=0.08)


def test_a_few_later_visits_do_not_narrow_the_first(rng):
    table = visits(200, 5).assign(x=lambda t: rng.normal(50, 10, 200)[t.id].round(1) + t.t)
    table = table[(table.t == 0) | (table.id < 4)].assign(t=lambda t: 30 * t.t + t.id)
    assert synthetic(table).x.std() == pytest.approx(table.x.std(), rel=0.1)


def test_equal_steps_get_one_score_despite_32_bit_noise(rng):
    steps = np.where(rng.random((200, 6)) < 0.6, 49 / 26, rng.uniform(0, 3, (200, 6)))
    table = visits(200, 6).assign(x=steps.cumsum(axis=1).ravel().astype("float32").astype(float))
    cohort = sl.Cohort(table, "id", "t")
    values = cohort.panel.values[:, 1]
    scores = fit_encoder(cohort.schema, cohort.panel, 1).change(
        values, cohort.panel.previous(values)
    )
    assert np.ptp(scores[(steps.ravel() == 49 / 26) & (table.t > 0)]) == 0


def test_months_as_years_keep_their_tail(rng):
    table = visits(3000, 3).assign(years=rng.exponential(30, 9000).round() / 12)
    fake = synthetic(table, 3000)
    assert np.allclose(fake.years * 12, (fake.years * 12).round(), atol=1e-4)
    tails = [t.years[t.years > 12] for t in (table, fake)]
    assert tails[1].mean() == pytest.approx(tails[0].mean(), rel=0.06)


def test_each_wave_keeps_its_own_cap(rng):
    cap = np.tile([52, 98, 52, 104], 500)
    table = visits(500, 4).assign(weeks=(cap * rng.uniform(0, 2, 2000).clip(max=1)).round())
    fake = synthetic(table)
    own = np.array([52, 98, 52, 104])[fake.t]
    assert not (fake.weeks > own).any()
    assert (fake.weeks == own).groupby(fake.t).mean().tolist() == pytest.approx([0.5] * 4, abs=0.08)


def test_steps_end_on_round_values_as_often_as_the_real_ones(rng):
    clock = [rng.integers(0, 20_000, 400)]
    for _ in range(4):
        later = clock[-1] + rng.integers(100, 400, 400)
        clock.append(np.where(rng.random(400) < 0.5, later // 30 * 30, later))
    table = visits(400, 5).assign(minute=np.transpose(clock).ravel())
    fake = synthetic(table)
    assert (fake.minute[fake.t > 0] % 30 == 0).mean() == pytest.approx(0.52, abs=0.1)


def test_a_deadline_does_not_squeeze_the_last_gap(rng):
    table = visits(150, 12).assign(t=rng.normal(360, 25, (150, 12)).cumsum(axis=1).ravel().round())
    table = table.assign(end=rng.integers(500, 4500, 150)[table.id]).query("t <= end")
    assert (synthetic(table).groupby("id").t.diff().dropna() < 200).mean() < 0.005


def test_a_trimmed_range_does_not_make_blanks(rng):
    born = np.r_[rng.integers(45, 55, 594), [41, 42] * 3]
    table = visits(600, 5).assign(born=lambda t: born[t.id], t=lambda t: 70 + t.t)
    table = table[(table.born > 42) | (table.t == 70)]
    table["age"] = (table.t - table.born).mask(rng.random(len(table)) < 0.004)
    fake = synthetic(table, 4000, rules="t - born - age == 0")
    assert fake.age[fake.born < 45].isna().mean() < 0.1


def test_drawing_ends_even_if_the_tilt_keeps_nobody(rng):
    real = sl.Cohort(visits(60, 2).assign(x=rng.normal(size=120)), "id", "t")
    model = sl.VisitChain(risk=None).fit(real, seed=0)
    model.learned_.tilt.intercept = -np.inf
    assert len(model.sample(10, seed=0)) == 10


@pytest.mark.parametrize("base", [-5.0, 5.0])
def test_a_lopsided_outcome_gets_its_true_odds(base, rng):
    x = np.column_stack([rng.normal(size=40_000), np.arange(40_000) % 8 == 0]).astype(np.float32)
    y = rng.random(40_000) < expit(base + x[:, 0])
    fit = fit_regression(x, y, Gate(np.arange(40_000) // 8), rng)
    probes = np.array([[-1, 0], [0, 1], [1, 0]], np.float32)
    assert fit(probes) == pytest.approx(base + probes[:, 0], abs=0.3)


def test_noise_is_not_learned(rng):
    x, fresh = rng.normal(size=(2, 150, 250)).astype(np.float32)
    assert fit_regression(x, rng.normal(size=150), Gate.singly(150), rng)(fresh).std() < 0.2


@pytest.mark.parametrize("seed", range(6))
def test_tables_agree_with_their_marginals(seed):
    rng = np.random.default_rng(seed)
    scale, shift = 10.0 ** rng.integers(-6, 7), rng.choice([0, -3, 1e4])
    samples = [(rng.standard_t(3, 800).round(d) + shift) * scale for d in (0, 3)]
    marginals = [fit_marginal(values, Gate.singly(800)) for values in samples]
    table, shares = Tabulated(marginals), rng.random(5000)
    for which, (marginal, values) in enumerate(zip(marginals, samples, strict=True)):
        drawn = table.quantile(shares, np.full(5000, which))
        assert np.isclose(drawn, marginal.quantile(shares), 0, 1e-6 * scale).mean() > 0.98
        assert np.quantile(np.abs(table.score(values, which) - marginal.score(values)), 0.95) < 0.02


def test_a_pool_smaller_than_its_moments_is_not_split_by_noise(rng):
    """With many columns and long histories, the pool is small. Chances must stay soft."""
    table = visits(60, 40).join(pd.DataFrame(rng.normal(size=(2400, 30)).round(2)))
    model = sl.VisitChain(risk=None).fit(sl.Cohort(table, "id", "t"), seed=0)
    tilt, fresh = model.learned_.tilt, model._walk(model.learned_.chain, np.arange(300), rng).run()
    chance = tilt(model.shape_.schema, model.learned_.chain.where, fresh)
    assert chance.mean() > tilt.kept - 0.08 and chance.std() < 0.2


def test_the_rarest_of_many_codes_can_be_drawn(rng):
    codes = np.r_[np.repeat(np.arange(1000.0), 5), np.full(95_000, 1000.0)]
    model = unconditional(fit_marginal(codes, Gate.singly(len(codes))))
    real = sl.Cohort(visits(2000, 1).assign(code=codes[:2000]), "id", "t")
    where = fit_feature_map(real.schema, real.panel, [0, 1])
    context = context_at(where, 1, real.schema, [], replay(where, [], real.panel))
    drawn = model.draw(context, np.zeros(2000), np.full(2000, 999.0), 10, rng)
    assert len(np.unique(drawn.round())) > 950


def test_two_states_that_take_turns_are_separate_atoms(rng):
    asleep = rng.random(2400) < np.tile([0.9, 0.9, 0.1, 0.1], 600)
    minutes = np.where(rng.random(2400) < 0.2, rng.integers(1, 60, 2400), 60 * asleep)
    real = sl.Cohort(visits(600, 4).assign(minutes=minutes), "id", "t")
    _, later = sl.VisitChain().fit(real, seed=0).learned_.chain.models[1]
    assert {("zero", 0.0), ("zero", 60.0)} <= set(later.atoms)
