import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import synthlong as sl
from synthlong.datasets.nutrition import TRENDS


def test_glm_and_gee_match_statsmodels(pbcseq):
    table, formula = pbcseq.long.dropna(subset="hepato"), "hepato ~ albumin + sex"
    binomial = sm.families.Binomial()
    references = {
        sl.Glm: smf.glm(formula, table, family=binomial).fit(
            cov_type="cluster", cov_kwds={"groups": table.id}
        ),
        sl.Gee: smf.gee(
            formula, "id", table, family=binomial, cov_struct=sm.cov_struct.Exchangeable()
        ).fit(),
    }
    for analysis, reference in references.items():
        result = sl.refit(pbcseq, pbcseq.table, analysis(formula, "binomial")).table
        np.testing.assert_allclose(
            result[["real", "real_se"]].T, [reference.params, reference.bse], rtol=1e-6
        )
        assert np.allclose(result["shift"], 0) and np.allclose(result.overlap, 1)


def test_cox_and_its_curves(pbcseq):
    result = sl.refit(
        pbcseq, pbcseq.table, sl.Cox("futime ~ age + np.log(bili)", "status == 2", by="trt")
    )
    first = pbcseq.long.drop_duplicates("id")
    reference = smf.phreg(
        "futime ~ age + np.log(bili)", first, status=(first.status == 2).to_numpy(), ties="efron"
    ).fit()
    np.testing.assert_allclose(result.table.real, reference.params)
    for arm, curve in result.curves.groupby("label"):
        deaths = first.futime[(first.trt == arm) & (first.status == 2)]
        assert np.histogram(deaths, curve.time + 0.01)[0].min() >= 5
        assert curve.real.is_monotonic_decreasing and np.allclose(curve.real, curve.synthetic)
    assert result.plot_survival()._repr_png_().startswith(b"\x89PNG")


def test_any_function_can_be_refitted(pbcseq):
    shifted = pbcseq.table.assign(albumin=pbcseq.table.albumin + 1)
    result = sl.refit(pbcseq, shifted, lambda table: smf.ols("albumin ~ sex", table).fit()).table
    assert (result.synthetic - result.real).tolist() == pytest.approx([1, 0], abs=1e-9)
    assert result.overlap.tolist() == pytest.approx([0, 1])
    plain = sl.refit(pbcseq, shifted, lambda table: table[["albumin"]].median())
    assert (
        "no standard errors" in plain.notes[0]
        and plain.table.synthetic.item() > plain.table.real.item()
    )


def test_more_synthetic_subjects_buy_no_significance():
    result = sl.refit(
        sl.simulate_nutrition(200), sl.simulate_nutrition(3200, seed=1), "bmi ~ sex + alter"
    ).table
    np.testing.assert_allclose(result.synthetic_se, result.real_se, rtol=0.2)


def test_a_failed_synthetic_fit_is_told(pbcseq):
    result = sl.refit(pbcseq, pbcseq.table.assign(albumin=np.nan), "bili ~ albumin")
    assert "failed" in result.notes[0] and not result.table.same_significance.any()


def test_pooling_by_hand():
    fits = [sl.fit_mixed(sl.simulate_nutrition(150, seed), "bmi ~ alter") for seed in range(3)]
    pooled = sl.pool(fits, n_real=50, n_synthetic=150)
    np.testing.assert_allclose(pooled.params, np.mean([fit.params for fit in fits], axis=0))
    np.testing.assert_allclose(
        pooled.bse**2, np.mean([fit.bse**2 for fit in fits], axis=0) * (3 + 1 / 3)
    )


def test_the_simulator_has_its_stated_truth():
    cohort = sl.simulate_nutrition(6000, seed=3)
    powers = " + ".join(
        f"I(({x})**{k})" for x in ["(alter - 10) / 5", "(time - 15) / 10"] for k in (1, 2, 3)
    )
    for outcome, truth in TRENDS.items():
        fit = sl.fit_mixed(cohort, f"{outcome} ~ {powers}")
        assert (np.abs(fit.params.to_numpy() - truth.to_numpy()) < 3.5 * fit.bse).all()
    seen = cohort.table.visit.value_counts().sort_index()
    assert seen[15] < 0.7 * seen[2]


def test_trend_study_is_the_same_on_any_number_of_workers():
    table = sl.simulate_nutrition(300).table[["pers_ID", "visit", "alter", "zuzu_p"]]
    real = sl.Cohort(table, "pers_ID", "visit")
    model = sl.VisitChain().fit(real, seed=0)
    one, two = (
        sl.trend_study(real, model, "zuzu_p", "alter", [40, 300], 6, seed=1, n_jobs=j)
        for j in (1, 2)
    )
    assert one.curves.equals(two.curves)
    width = (one.curves.high - one.curves.low).groupby(one.curves["size"]).mean()
    assert width[40] > 1.5 * width[300]
    fit = sl.fit_mixed(real, "zuzu_p ~ alter + I(alter**2) + I(alter**3)")
    np.testing.assert_allclose(
        one.curves.real, np.polyval(fit.params[::-1], one.curves.x), rtol=1e-5
    )
    assert one.shares.all_terms["alter", "real"] == (fit.pvalues[1:] < 0.05).all()
    assert "Trends of zuzu_p" in sl.evaluate(real, model.sample(seed=0), trends=[one]).html()


@pytest.mark.parametrize(
    ("formula", "bed"), [("albumin ~ C(ward)", 77), ("albumin ~ 0 + C(ward)", 1)]
)
def test_a_term_is_shown_unless_its_label_is_rare(pbcseq, formula, bed):
    ids = pbcseq.table.id
    table = pbcseq.table[["id", "day", "albumin"]].assign(ward=(ids % 3).mask(ids == 5, 77))
    table["bed"] = bed  # that it is common in another column does not count
    real = sl.Cohort(table.assign(stay=ids.astype(str) + "/1"), "id", "day")
    for fit in (sl.Glm(formula), lambda _: smf.ols(formula, table).fit()):
        terms = sl.refit(real, real, fit).table.index
        assert len(terms) == 3 and not terms.str.contains("77").any()


def test_a_column_may_be_named_like_a_formulas_function(pbcseq):
    table = pbcseq.table[["id", "day", "albumin", "edema", "chol"]].rename(columns={"chol": "C"})
    assert sl.fit_mixed(sl.Cohort(table, "id", "day"), "albumin ~ C(edema)").nobs == len(table)
