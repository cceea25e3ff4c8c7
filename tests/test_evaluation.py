"""Spoiled tables are caught, and the cause is named."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import jensenshannon
from sklearn.metrics import roc_auc_score

import synthlong as sl
from synthlong.columns.gate import Gate
from synthlong.evaluation.detection import area_under_curve
from synthlong.evaluation.distributions import js_distance
from synthlong.evaluation.figures import safe_edges


def survey(seed, n=1000):
    """`a` and `b` are the only correlated pair, `c` has a trend, and `d` stays with its subject."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"id": np.repeat(range(n), 5), "wave": np.tile(range(5), n)})
    table["region"] = np.repeat(rng.choice(["north", "south", "island"], n, p=[0.5, 0.4, 0.1]), 5)
    table["sex"] = np.repeat(rng.choice(["f", "m"], n), 5)
    table[list("abcde")] = rng.normal(size=(5 * n, 5))
    table["b"] += 0.7 * table.a
    table["c"] += 0.25 * table.wave
    table["d"] += np.repeat(rng.normal(0, 1.5, n), 5)
    return table[rng.random(5 * n) < 0.85].reset_index(drop=True).round(3)


@pytest.fixture(scope="module")
def real():
    return sl.Cohort(survey(0), "id", "wave")


def shuffle(table, columns, within):
    rng = np.random.default_rng(0)
    order = table.index.to_series().groupby(table[within]).transform(rng.permutation)
    return table.assign(**{name: table[name][order].to_numpy() for name in columns})


@pytest.mark.parametrize(
    ("spoil", "topic", "columns", "words"),
    [
        (lambda t: shuffle(t, "abcde", "wave"), "continuity", ["d"], "visits hang together less"),
        (lambda t: t.assign(e=t.e / 2), "spread", ["e"], "times the real one."),
        (
            lambda t: t.assign(e=t.e.mask(t.region == "island", t.e / 2)),
            "spread",
            ["e"],
            "region = island",
        ),
        (lambda t: t.assign(c=t.c - 0.25 * (t.wave - 2)), "trend", ["c"], "trend of 'c'"),
        (lambda t: shuffle(t, "b", "wave"), "pair", ["a", "b"], "correlate"),
        (lambda t: t.assign(e=np.nan), "blanks", ["e"], "blank or unreadable in 100%"),
        (lambda t: t.assign(sex=t.sex + "?"), "blanks", ["sex"], "blank or unreadable"),
        (lambda t: shuffle(t, ["sex"], "wave"), "rule", ["sex"], "sex is constant"),
    ],
)
def test_the_first_finding_is_the_cause(real, spoil, topic, columns, words):
    metrics = sl.evaluate(real, spoil(survey(1))).metrics
    first = metrics["findings"][0]
    assert (first["topic"], first["columns"]) == (topic, columns) and words in first["text"]
    if "island" in words:
        assert metrics["worst_subgroup"] == "region = island"
    if topic == "pair":
        assert (
            "'a'" in metrics["correlation_worst_pair"]
            and "'b'" in metrics["correlation_worst_pair"]
        )
    if topic == "blanks":
        assert metrics["js_worst_column"] == columns[0]


@pytest.mark.parametrize("n", [250, 4000])
def test_a_second_real_sample_scores_the_floor(real, n):
    metrics = pd.DataFrame([sl.evaluate(real, survey(seed, n)).metrics for seed in range(1, 5)])
    assert metrics.findings.map(len).sum() <= 1
    for name in ["js", "correlation_error"]:
        assert metrics[name].mean() == pytest.approx(metrics[f"{name}_floor"].mean(), rel=0.15)
    assert metrics.detection_auc.mean() == pytest.approx(0.5, abs=0.04)


def test_real_halves_give_no_findings(pbcseq, rwm5yr):
    for cohort in (pbcseq, rwm5yr):
        half = np.random.default_rng(0).random(len(cohort)) < 0.5
        report = sl.evaluate(
            cohort.subset(np.flatnonzero(half)), cohort.long[~half[cohort.panel.subject]]
        )
        assert report.findings == []


def test_by_finds_a_subgroup_of_a_varying_column(real):
    fake = survey(1)
    low = fake.groupby("id").d.transform("first") < -1.5
    report = sl.evaluate(real, fake.assign(e=fake.e + low), by="d")
    worst, other = report.metrics["subgroups"][:2]
    assert worst["subgroup"].startswith("d up to") and worst["js"] > 1.2 * worst["js_floor"]
    assert other["js"] < 1.2 * other["js_floor"]
    means = report.by_visit(worst["subgroup"]).loc["e"].mean()
    assert means["synthetic mean"] - means["real mean"] == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(
    "odd",
    [
        lambda t: t[:1],
        lambda t: t[t.wave == 0],
        lambda t: t.assign(wave=0),
        lambda t: t.assign(wave=t.wave + 0.4),
        lambda t: t.assign(a="x", b=np.inf, c=1e300, d=1.0),
        lambda t: t.astype(str).sample(frac=1),
    ],
)
def test_any_synthetic_table_gets_a_report(odd):
    report = sl.evaluate(sl.Cohort(survey(0, 60), "id", "wave"), odd(survey(1, 60)), survey(2, 60))
    missing = [name for name, value in report.metrics.items() if value is None]
    assert sorted(report.metrics["why"]) == sorted(missing) and "Summary" in report.html()


def test_the_measures_match_their_references():
    rng = np.random.default_rng(0)
    p, q = rng.integers(0, 9, (2, 20, 7))
    np.testing.assert_allclose(js_distance(p, q), jensenshannon(p, q, base=2, axis=1))
    score, label = rng.integers(0, 9, 300), rng.random(300) < 0.3
    assert area_under_curve(score, label)[0] == pytest.approx(roc_auc_score(label, score))


@pytest.mark.parametrize("seed", range(10))
def test_no_histogram_bin_holds_just_a_few_subjects(seed):
    rng = np.random.default_rng(seed)
    subject = rng.integers(0, 40, 300)
    values = rng.lognormal(0, 1.5, 40)[subject] + rng.normal(0, 0.01, 300)
    edges = safe_edges(values, Gate(subject), 0.0)
    held = pd.Series(subject).groupby(pd.cut(values, edges, right=False)).nunique()
    assert not held.between(1, 4).any() and not np.isin(edges, values).any()


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_column_that_varies_only_in_the_synthetic_table_is_scored():
    rng = np.random.default_rng(0)
    real = pd.DataFrame({"id": np.repeat(range(80), 3), "t": [0, 1, 2] * 80, "flat": 0.0})
    real["x"] = rng.normal(size=240).round(2)
    fake = real.assign(id=real.id + 100, flat=rng.normal(size=240), x=rng.normal(size=240).round(2))
    metrics = sl.evaluate(sl.Cohort(real, "id", "t"), fake).metrics
    assert np.isfinite(metrics["correlation_error"]) and metrics["detection_auc"] > 0.9


@pytest.mark.parametrize(
    "simulate",
    [
        lambda seed: sl.simulate_diaries(60, seed),
        lambda seed: sl.Dosing(sl.simulate_trial(60, seed)),
    ],
)
def test_compare_takes_every_kind_of_data(simulate):
    table = sl.compare(simulate(0), {"second": simulate(1), "drawn": "pca"})
    assert list(table) == ["js", "correlation_error", "broken", "detection_auc"]
    assert table.notna().all(axis=None)
    assert table.js["second"] < 1.3 * table.js["a second real sample"]
