"""`fit_mixed` against statsmodels, and against the dense formulas."""

import warnings

import numpy as np
import patsy
import pytest
import statsmodels.formula.api as smf

import synthlong as sl

CASES = [
    ("pbcseq", "np.log(bili) ~ I(day / 365) + age + sex + albumin + C(edema)", "1"),
    ("pbcseq", "np.log(bili) ~ I(day / 365) + sex + chol", "1 + I(day / 365)"),
    ("rwm5yr", "np.log1p(docvis) ~ I(year - 1984) + age + female + hhninc", "1"),
    (
        "nlswork",
        "ln_wage ~ grade + age + I(age**2) + ttl_exp + tenure + C(race)",
        "1 + I(ttl_exp / 10)",
    ),
]


def statsmodels_fit(table, formula, groups, reml=True, **options):
    with warnings.catch_warnings(action="ignore"):
        return smf.mixedlm(formula, table, groups=groups, missing="drop", **options).fit(
            reml=reml, method=["bfgs", "lbfgs"]
        )


@pytest.mark.parametrize(
    ("name", "formula", "random", "reml"), [(*c, True) for c in CASES] + [(*CASES[1], False)]
)
def test_agrees_with_statsmodels(request, name, formula, random, reml):
    cohort = request.getfixturevalue(name)
    ours = sl.fit_mixed(cohort, formula, random=random, reml=reml)
    theirs = statsmodels_fit(cohort.table, formula, cohort.id, reml, re_formula=random)
    assert ours.converged and not ours.singular and ours.nobs == theirs.nobs
    assert list(ours.params.index) == list(theirs.fe_params.index)
    assert ((ours.params - theirs.fe_params) / theirs.bse_fe).abs().max() < 0.01
    assert theirs.llf - 1e-6 <= ours.llf < theirs.llf + 0.05
    model = theirs.model
    information = sum(
        x.T @ np.linalg.solve(z @ theirs.cov_re.to_numpy() @ z.T + theirs.scale * np.eye(len(x)), x)
        for x, z in zip(model.exog_li, model.exog_re_li, strict=True)
    )
    np.testing.assert_allclose(ours.bse, np.sqrt(np.diag(np.linalg.inv(information))), rtol=0.02)
    np.testing.assert_allclose(ours.cov_re, theirs.cov_re, rtol=0.03)


def test_subjects_nested_in_families():
    cohort = sl.simulate_nutrition(200)
    ours = sl.fit_mixed(cohort, "zuzu_p ~ alter + time")
    theirs = statsmodels_fit(
        cohort.table,
        "zuzu_p ~ alter + time",
        "fam_ID",
        re_formula="1",
        vc_formula={"child": "0 + C(pers_ID)"},
    )
    assert ((ours.params - theirs.fe_params) / theirs.bse_fe).abs().max() < 0.01
    assert theirs.llf - 1e-6 <= ours.llf < theirs.llf + 0.01
    assert ours.group_variance == pytest.approx(theirs.cov_re.iloc[0, 0], rel=0.02)


def test_nested_slopes_reach_the_dense_likelihoods_maximum():
    cohort = sl.simulate_nutrition(70)
    table, fit = cohort.long, sl.fit_mixed(cohort, "bmi ~ alter", random="1 + alter", reml=False)
    y, x = (np.asarray(part) for part in patsy.dmatrices("bmi ~ alter", table))
    child, family = (
        np.equal.outer(*[table[name].to_numpy()] * 2) for name in ["pers_ID", "fam_ID"]
    )

    def likelihood(subject=1.0, group=1.0):
        v = (
            child * (x @ fit.cov_re.to_numpy() @ x.T) * subject
            + family * fit.group_variance * group
        )
        v, residual = v + fit.scale * np.eye(len(y)), y[:, 0] - x @ fit.params.to_numpy()
        return -(np.linalg.slogdet(2 * np.pi * v)[1] + residual @ np.linalg.solve(v, residual)) / 2

    assert fit.llf == pytest.approx(likelihood(), abs=1e-6)
    assert fit.llf > max(
        likelihood(**{name: f}) for name in ["subject", "group"] for f in [0.97, 1.03]
    )


def test_singular_and_aliased_fits_are_reported(clinic):
    noise = np.random.default_rng(0).normal(size=len(clinic))
    table = clinic.assign(y=noise - clinic.assign(e=noise).groupby("patient").e.transform("mean"))
    cohort = sl.Cohort(table, "patient", "seen")
    with pytest.warns(sl.StatisticalWarning, match="singular"):
        assert sl.fit_mixed(cohort, "y ~ weight").singular
    with pytest.warns(sl.StatisticalWarning, match="follow from the others"):
        fit = sl.fit_mixed(cohort, "weight ~ falls + I(2 * falls) + smoker")
    assert fit.params.isna().tolist() == [False, False, False, True]


def test_raw_calendar_years_cubed(nlswork):
    raw = sl.fit_mixed(
        nlswork, "ln_wage ~ I(year + 1900.0) + I((year + 1900.0)**2) + I((year + 1900.0)**3)"
    )
    centred = sl.fit_mixed(
        nlswork, "ln_wage ~ I(year - 78) + I((year - 78)**2) + I((year - 78)**3)"
    )
    assert raw.params.iloc[3] == pytest.approx(centred.params.iloc[3], rel=1e-4)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("weight", "needs an outcome"),
        ("weight ~ wait", "at 'wait'"),
        ("zip ~ weight", "must be a number"),
        ("np.log(packs) ~ weight", "not finite"),
        ("weight ~ unused", "No row"),
        ("weight ~ I(weight)", "exactly"),
    ],
)
def test_bad_formulas(clinic, formula, message):
    with pytest.raises(sl.InputError, match=message):
        sl.fit_mixed(sl.Cohort(clinic, "patient", "seen"), formula)
