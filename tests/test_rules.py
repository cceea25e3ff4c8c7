import numpy as np
import pandas as pd
import pytest

import synthlong as sl
from synthlong.generators.methods import fresh_generator
from synthlong.rules.core import breakers
from synthlong.rules.text import parse_rule, rule_text

N, VISITS = 300, 5


def frame(seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"id": np.repeat(range(N), VISITS)})
    table["t"] = rng.integers(30, 400, N * VISITS)
    table["t"] = table.groupby("id").t.cumsum()
    return table, rng


def own(values):
    return np.repeat(values, VISITS)


def age_by_date(t, rng):
    t["a"] = np.floor(own(rng.uniform(20, 70, N)) + t.t / 365.25)
    return lambda f: (f.a - f.t / 365.25).groupby(f.id).agg(np.ptp) <= 1.001


def rounded_shares(t, rng):
    t[["a", "b", "c"]] = (100 * rng.dirichlet([3, 6, 9], len(t))).round(1)
    return lambda f: ((f.a + f.b + f.c - 100).abs() < 0.151) & (f[["a", "b", "c"]].min(axis=1) >= 0)


def total_before_its_parts(t, rng):
    parts = rng.integers(0, 20, (len(t), 6))
    t["a"], t[list("bcdefg")] = parts.sum(axis=1), parts
    return lambda f: f.a == f[list("bcdefg")].sum(axis=1)


def running_total(t, rng):
    t["a"] = rng.integers(1, 80, len(t))
    t["b"] = t.groupby("id").a.cumsum()
    return lambda f: f.b.groupby(f.id).diff().dropna() == f.a[f.id.duplicated()]


def start_and_stop(t, rng):
    t["a"] = t.groupby("id").t.shift(fill_value=0)
    return lambda f: f.a[f.id.duplicated()] == f.groupby("id").t.shift().dropna()


def inequality_with_blanks(t, rng):
    t["a"] = rng.uniform(10, 100, len(t)).round(1)
    t["b"] = (t.a * rng.random(len(t))).round(1).mask(rng.random(len(t)) < 0.3)
    return lambda f: ~(f.b > f.a)


def end_of_follow_up(t, rng):
    t["a"] = t.groupby("id").t.transform("max") + own(rng.integers(0, 200, N))
    return lambda f: (f.t <= f.a) & ((f.t == f.a).mean() < 0.02)


def threshold(t, rng):
    t["a"] = rng.normal(130, 15, len(t)).round()
    t["b"] = np.where(t.a >= 140, "high", "normal")
    return lambda f: (f.a >= 140) == (f.b == "high")


def blank_by_design(t, rng):
    t["a"] = rng.choice(["yes", "no"], len(t))
    t["b"] = pd.Series(rng.normal(size=len(t))).mask(t.a == "no")
    return lambda f: f.b.isna() == (f.a == "no")


def absorbing_state(t, rng):
    gone = pd.Series(rng.random(len(t)) < 0.12).groupby(t.id).cummax()
    t["a"] = np.where(gone, "moved", rng.choice(["home", "ward", "clinic"], len(t)))
    return lambda f: (f.a == "moved")[f.groupby("id").a.shift() == "moved"]


def ward_in_hospital(t, rng):
    ward = rng.integers(0, 40, len(t))
    t["a"], t["b"] = [f"H{w % 5}" for w in ward], [f"W{w}" for w in ward]
    return lambda f: f.a.str[1:].astype(int) == f.b.str[1:].astype(int) % 5


def ward_in_static_hospital(t, rng):
    hospital = own(rng.integers(0, 4, N))
    t["a"], t["b"] = (
        [f"H{h}" for h in hospital],
        [f"W{w}" for w in hospital + 4 * rng.integers(0, 7, len(t))],
    )
    return lambda f: f.a.str[1:].astype(int) == f.b.str[1:].astype(int) % 4


def never_rises_despite_a_typo(t, rng):
    t["a"] = (
        own(rng.integers(20, 33, N)) - pd.Series(rng.poisson(0.5, len(t))).groupby(t.id).cumsum()
    )
    t.loc[2, "a"] += 9
    return lambda f: ~(f.groupby("id").a.diff() > 0)


@pytest.mark.parametrize(
    "plant",
    [
        age_by_date,
        rounded_shares,
        total_before_its_parts,
        running_total,
        start_and_stop,
        inequality_with_blanks,
        end_of_follow_up,
        threshold,
        blank_by_design,
        absorbing_state,
        ward_in_hospital,
        ward_in_static_hospital,
        never_rises_despite_a_typo,
    ],
)
def test_planted_rule_is_found_and_kept(plant):
    table, rng = frame()
    holds = plant(table, rng)
    real = sl.Cohort(table, "id", "t")
    fake = sl.VisitChain().fit(real, seed=0).sample(1000, seed=0).table
    assert holds(fake).all(), real.rules
    assert len(fake) / 1000 == pytest.approx(VISITS, rel=0.07)
    for rule in real.rule_set:  # what is shown can be declared
        text = rule_text(rule, real.schema)
        again = parse_rule(text, real.schema, real.panel)
        assert (breakers([again], real.panel) == breakers([rule], real.panel)).all(), text


@pytest.mark.parametrize("n", [12, 40, 300])
def test_no_rules_in_noise(n):
    found = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame({"id": np.repeat(range(n), 3), "t": [1, 2, 3] * n})
        for i in range(3):
            table[f"x{i}"] = rng.normal(50 + 10 * i, 10, 3 * n).round(1)
            table[f"c{i}"] = rng.choice(list("abcd"), 3 * n, p=[0.6, 0.25, 0.1, 0.05])
            table[f"s{i}"] = np.repeat(rng.integers(0, 3, n), 3)
        found += sl.Cohort(table, "id", "t").rules
    assert len(found) <= 1, found


def test_discovery_ignores_names(clinic):
    renamed = clinic.set_axis([f"v{i}" for i in range(clinic.shape[1])], axis=1)
    a, b = sl.Cohort(clinic, "patient", "seen"), sl.Cohort(renamed, "v0", "v1")
    assert [rule.places for rule in a.rule_set] == [rule.places for rule in b.rule_set] != []


def test_rules_of_public_cohorts(pbcseq, nlswork):
    assert "day <= futime" in pbcseq.rules
    assert {"step(ttl_exp) >= 0", "if msp == 1 then nev_mar == 0"} <= set(nlswork.rules)
    assert "step(age - year) == 0" not in nlswork.rules  # it is off by a year in many rows


def test_declared_rules_are_kept_even_against_the_data(clinic):
    rules = ["step(weight) <= 0", "if zip == '01067' then crp < 4", "seen <= '2022-06-30'"]
    with pytest.warns(sl.StatisticalWarning, match="is broken by"):
        real = sl.Cohort(clinic, "patient", "seen", rules=rules)
    fake = sl.VisitChain().fit(real, seed=0).sample(400, seed=0).table
    assert not (fake.groupby("patient").weight.diff() > 0).any()
    assert fake.crp[fake.zip == "01067"].max() < 4 and fake.seen.max() <= pd.Timestamp("2022-06-30")


def test_rules_can_be_switched_off(clinic):
    real = sl.Cohort(clinic, "patient", "seen")
    assert sl.Cohort(clinic, "patient", "seen", ignore_rules=real.rules[0]).rules == real.rules[1:]
    assert sl.Cohort(clinic, "patient", "seen", discover=False).rules == []
    bare = sl.VisitChain(enforce_rules=False).fit(real, seed=0).sample(200, seed=0)
    assert breakers(real.rule_set, bare.panel).mean() > 0.5
    assert not bare.table.duplicated(["patient", "seen"]).any()


@pytest.mark.filterwarnings("ignore::synthlong.errors.StatisticalWarning")
def test_contradictory_rules_are_refused(clinic):
    real = sl.Cohort(
        clinic[["patient", "seen", "weight"]],
        "patient",
        "seen",
        rules=["weight > 80", "weight < 70"],
    )
    with pytest.raises(sl.InputError, match="contradictions"):
        sl.VisitChain().fit(real, seed=0).sample(5, seed=0)


def test_rule_text_is_never_run_and_never_crashes(clinic, tmp_path):
    real, rng = sl.Cohort(clinic, "patient", "seen"), np.random.default_rng(0)
    words = (
        "weight bmi zip stage seen step( previous( spread( blank( ) ) ( + - * / ** <= == != < > "
        "in not and if then fixes 0 1 2.5 1e999 'I' '01067' ` ' ,"
    ).split()
    attempts = [
        f"open('{tmp_path}/ran', 'w') == 1",
        "(" * 2000,
        "",
        "weight / 0 == 1",
        "weight == 9**9**9",
    ]
    attempts += [" ".join(rng.choice(words, rng.integers(1, 8))) for _ in range(3000)]
    attempts += [f"weight {' '.join(rng.choice(words, rng.integers(1, 5)))}" for _ in range(3000)]
    read = 0
    for text in attempts:
        try:
            rule = parse_rule(text, real.schema, real.panel)
        except sl.InputError:
            continue
        read += breakers([rule], real.panel).shape == (len(real),) and bool(
            rule_text(rule, real.schema)
        )
    assert read > 10 and not (tmp_path / "ran").exists()


@pytest.mark.parametrize("method", ["chain", "vambn-ft"])
def test_a_rule_does_not_bind_where_its_column_is_blank(method):
    """The last window has no upper end, so the formula must not rule that window out."""
    table, rng = frame()
    table["week"] = rng.choice([8, 16, 24, 32, 40], len(table))
    table["end"] = (7 * table.week + 28).mask(table.week == 40)
    real = sl.Cohort(table, "id", "t", rules="end == 7 * week + 28")
    fake = fresh_generator(method, risk=None).fit(real, 0).sample(seed=0).table
    assert (fake.week == 40).mean() == pytest.approx(0.2, abs=0.05) and fake.week.notna().all()


@pytest.mark.parametrize("one_way", [True, False])
def test_moves_back_are_ruled_out_together(one_way):
    """Few subjects are ever "bad", so no single move back from there would count as a rule."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.repeat(range(100), 5), "t": list(range(5)) * 100})
    moves = rng.choice([0, 1, 1 if one_way else -1], 500, p=[0.7, 0.2, 0.1])
    stage = pd.Series(moves).groupby(table.id).cumsum().clip(0, 3)
    table["stage"] = np.array(["mild", "moderate", "bad", "end"])[stage]
    rules = sl.Cohort(table, "id", "t").rules
    assert ("if previous(stage) == 'bad' then stage in ('bad', 'end')" in rules) == one_way


def test_no_visit_after_a_wave_of_death_with_few_values():
    rng = np.random.default_rng(0)
    last = rng.integers(0, 6, 200)
    table = pd.DataFrame({"id": np.repeat(range(200), last + 1)})
    table["wave"] = table.groupby("id").cumcount()
    died = np.where(rng.random(200) < 0.5, last + rng.integers(0, 3, 200), np.nan)
    real = sl.Cohort(table.assign(died=died[table.id]), "id", "wave")
    assert real.summary().kind.died == "ordinal" and "wave <= died" in real.rules
    for generator in (sl.VisitChain, sl.Gaussian):
        fake = generator().fit(real, 0).sample(500, 0).table
        assert not (fake.wave > fake.died).any() and fake.died.notna().mean() > 0.35


def test_a_later_moment_is_not_written_in_fractions_of_a_day(clinic):
    seen = clinic.seen + pd.to_timedelta(clinic.index * 7, "s")
    table = clinic[["patient"]].assign(seen=seen, left=seen + pd.Timedelta("1h"))
    assert sl.Cohort(table, "patient", "seen", rules="left > seen").rules[0] == "left > seen"
