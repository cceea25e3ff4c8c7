"""Leaving cells empty never improves a score, and blanks in the real data make none vanish."""

import numpy as np
import pandas as pd
import pytest

import synthlong as sl
from synthlong.analysis.pair import Pair
from synthlong.evaluation.correlations import compare_correlations
from synthlong.evaluation.dependencies import check_dependencies

SCORES = ["js", "correlation_error", "broken", "detection_auc"]


def ledger(seed, n=200):
    """`total` is `a + b`; `b` falls with `a`, and is blank in a tenth of the rows."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"id": np.repeat(range(n), 4), "wave": np.tile(range(4), n)})
    table["arm"] = np.repeat(rng.choice(list("xyz"), n), 4)
    table["a"] = rng.normal(50, 10, 4 * n).round()
    table["b"] = (60 - table.a / 2 + rng.normal(0, 5, 4 * n)).round()
    table["total"] = table.a + table.b
    return table.assign(b=table.b.mask(rng.random(4 * n) < 0.1))


def thinned(table, columns, share):
    blank = np.random.default_rng(len(table)).random((len(table), len(columns))) < share
    return table.assign(**table[columns].mask(blank))


@pytest.fixture(scope="module")
def real():
    return sl.Cohort(ledger(0), "id", "wave")


@pytest.fixture(scope="module")
def poor():
    """In three rows of ten, `b` rises with `a` and the sum is wrong."""
    table = ledger(1)
    wrong = (np.random.default_rng(2).random(len(table)) < 0.3) & table.b.notna()
    return table.assign(b=table.b.mask(wrong, 2 * table.a - 65)), wrong


def test_blanking_a_poor_column_makes_every_score_worse(real, poor):
    tried, blank = (sl.evaluate(real, t).metrics for t in (poor[0], poor[0].assign(b=np.nan)))
    assert all(blank[name] > tried[name] for name in SCORES)
    assert blank["broken"] > 0.99 and "blank in the synthetic" in blank["correlation_worst_pair"]
    shares, rate = blank["process"][-1], real.table.b.isna().mean() / 5
    assert (shares["real"], shares["synthetic"]) == pytest.approx((rate, 0.2), abs=0.002)


def test_blanking_just_the_wrong_cells_does_not_hide_them(real, poor):
    table, wrong = poor
    tried, hidden = (sl.evaluate(real, t) for t in (table, table.assign(b=table.b.mask(wrong))))
    assert hidden.metrics["broken"] == pytest.approx(tried.metrics["broken"], abs=0.06)
    assert hidden.metrics["js"] > tried.metrics["js"] and "'b' is blank" in hidden.findings[0]
    assert "surplus blanks" in hidden.html()


@pytest.mark.parametrize("share", [0, 0.5, 0.9])
def test_blanks_like_the_real_ones_break_no_rule(share):
    real = sl.Cohort(thinned(ledger(0), ["a", "b"], share), "id", "wave", rules="total == a + b")
    for seed in range(1, 9):
        other = thinned(ledger(seed, 150 + seed), ["a", "b"], share)
        assert check_dependencies(Pair(real, other)).figures["broken"] == 0


def test_a_column_of_one_visit_is_not_scored_on_the_others():
    real, fake = (t.assign(a=t.a.mask(t.wave > 0)) for t in (ledger(0), ledger(1)))
    cells = sl.evaluate(sl.Cohort(real, "id", "wave"), fake.assign(a=fake.a + 99)).metrics
    (only,) = [cell for cell in cells["js_by_visit"] if cell["column"] == "a"]
    assert only["js"] > 0.8


def test_columns_that_never_meet_give_no_perfect_correlation():
    table = ledger(0, 60)[["id", "wave", "a"]]
    real = sl.Cohort(table.assign(a=table.a.where(table.id % 4 == table.wave)), "id", "wave")
    figures = compare_correlations(Pair(real, table), np.random.default_rng(0)).figures
    assert np.isnan(figures["correlation_error"])
    with pytest.warns(sl.StatisticalWarning, match="undefined"):
        assert np.isnan(sl.paper_metrics(real, table)["correlation_error"])


def test_a_column_that_only_the_synthetic_table_fills_is_named():
    report = sl.evaluate(sl.Cohort(ledger(0).assign(b=np.nan), "id", "wave"), ledger(1))
    assert report.findings == ["'b' is empty in the real data, but not in the synthetic ones."]


@pytest.mark.parametrize(
    "analysis", ["a ~ arm", sl.Glm("a ~ arm"), sl.Gee("a ~ arm"), sl.Cox("a ~ arm", "total > 80")]
)
@pytest.mark.parametrize("label", ["x", "z"])
def test_an_analysis_that_loses_a_label_has_no_mean_shift(real, analysis, label):
    fake = ledger(1)
    result = sl.refit(real, fake.assign(arm=fake.arm.mask(fake.arm == label)), analysis)
    assert np.isnan(result.mean_shift) and "cannot be estimated" in result.notes[-1]


def test_an_analysis_on_fewer_rows_says_so(real):
    notes = sl.refit(real, thinned(ledger(1), ["a"], 0.7), sl.Glm("total ~ a")).notes
    assert "and 100% of the real ones" in notes[0]
    assert "No row has a value" in sl.refit(real, ledger(1).assign(a=None), "total ~ a").notes[0]


def test_a_blank_target_gets_no_prediction_score(real):
    result = sl.train_on_synthetic(real, ledger(1).assign(b=np.nan), "b")
    assert np.isnan(result.synthetic) and result.real > 0.8 and "synthetic" in result.why
    unseen = ledger(2).assign(b=np.nan)
    assert "real" in sl.train_on_synthetic(real, ledger(1), "b", unseen).why


def test_a_table_of_blanks_gets_a_report(real):
    empty = ledger(1).assign(arm=None, a=None, b=None, total=None)
    report = sl.evaluate(real, empty, ledger(2), analyses="a ~ b", predict="a")
    assert [report.metrics[name] for name in ("broken", "detection_auc")] == [1, 1]
    assert report.metrics["js"] > 0.95 and report.metrics["correlation_error"] > 1
    assert "Not computed: too few synthetic rows" in report.html()
