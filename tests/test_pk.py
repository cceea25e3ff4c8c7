"""Curves against an ODE solver, summaries, and population fits against references."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.stats import linregress, lognorm, norm, truncnorm

import synthlong as sl
from synthlong.datasets.trial import simulate_trial
from synthlong.pk.curves import Timeline, concentrations
from synthlong.pk.estimation import Fit, _Form, estimate, estimates
from synthlong.pk.foce import Evaluation, Problem
from synthlong.pk.kinetics import CurveLayout, Kinetics
from synthlong.pk.nca import summarize
from synthlong.pk.population import Effect, Population, Residual, Samples, independent
from synthlong.pk.responses import Course


def solved(doses, times, p):
    """Central concentrations by SciPy's solver, for doses of (time, amount, duration, depot)."""
    k, out, back = p["cl"] / p["v"], p.get("q", 0) / p["v"], p.get("q", 0) / p.get("v2", 1)
    flow = np.array([[-p["ka"], 0, 0], [p["ka"], -k - out, back], [0, out, -back]])
    doses = [
        (t + depot * p.get("lag", 0), amount * p.get("f", 1) ** depot, duration, 1 - depot)
        for t, amount, duration, depot in doses
    ]
    edges = np.unique(np.r_[times, [t + end for t, _, d, _ in doses for end in (0, d)]])
    state, found = np.zeros(3), {}
    for start, end in zip(edges, np.r_[edges[1:], edges[-1] + 1], strict=True):
        found[start], inflow = state[1] / p["v"], np.zeros(3)
        for t, amount, duration, into in doses:
            if duration == 0 and t == start:
                state[into] += amount
            elif t <= start < t + duration:
                inflow[into] += amount / duration
        run = solve_ivp(
            lambda _, a, r=inflow: flow @ a + r,
            (start, end),
            state,
            "DOP853",
            rtol=1e-9,
            atol=1e-12,
        )
        state = run.y[:, -1]
    return np.array([found[t] for t in times])


def timeline_of(doses, times, **others):
    time, amount, duration, depot = np.array([*doses, *((t, 0, 0, 0) for t in times)]).T
    return Timeline.of(time, amount, duration=duration, depot=depot, **others)


def random_drug(rng, case):
    names = ["ka", "cl", "v"] + ["q", "v2"] * (case % 2) + ["lag", "f"] * (case // 2 % 2)
    typical = {"ka": 1, "cl": 8, "v": 20, "q": 8, "v2": 15, "lag": 0.8, "f": 0.7}
    return {name: typical[name] * rng.lognormal(0, 0.3) for name in names}


@pytest.mark.parametrize("case", range(8))
def test_any_doses_match_the_ode_solver(case):
    rng = np.random.default_rng(case)
    drug, times = random_drug(rng, case), np.sort(rng.uniform(-1, 30, 25))
    doses = [
        (t, rng.uniform(10, 100), rng.choice([0, 0.5, 9]), rng.integers(2))
        for t in np.sort(rng.uniform(0, 20, 7))
    ]
    ours = concentrations(timeline_of(doses, times), drug)
    np.testing.assert_allclose(ours, solved(doses, times, drug), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("case", range(4))
@pytest.mark.parametrize(("duration", "depot"), [(0, 0), (2, 0), (0, 1), (2, 1)])
def test_steady_state_is_the_end_of_many_doses(case, duration, depot):
    drug, times = random_drug(np.random.default_rng(case), case), [0.1, 0.6, 1.5, 3, 5.9, 11]
    ours = concentrations(timeline_of([(0, 50, duration, depot)], times, steady=6), drug)
    many = [(t, 50, duration, depot) for t in np.arange(-25, 1) * 6.0]
    np.testing.assert_allclose(ours, solved(many, times, drug), rtol=1e-6)


def test_absorption_as_fast_as_elimination():
    drug, doses, times = {"ka": 0.5, "cl": 5.0, "v": 10.0}, [(0, 100, 0, 1)], [0.5, 2, 9]
    ours = concentrations(timeline_of(doses, times), drug)
    np.testing.assert_allclose(ours, solved(doses, times, drug), rtol=1e-5)


def test_row_order_resets_and_occasions():
    timeline = Timeline.of(
        time=[0, 0, 0, 1, 0, 0, 1, 0, 1, 2],
        amount=[0, 10, 0, 0, 0, 10, 0, 10, 10, 0],
        subject=[0] * 7 + [2] * 3,
        period=[0] * 4 + [1] * 3 + [0] * 3,
        occasion=[0] * 4 + [1] * 3 + [0, 1, 1],
    )
    ours = concentrations(timeline, {"cl": np.log([[2, 4]] * 3), "v": 1.0})
    np.testing.assert_allclose(ours, [0, 10, 5, 0, 2.5, 2.5 + 2.5])


def test_summaries_of_short_and_empty_profiles():
    table = summarize(
        np.array([3, 3, 3, 5, 7]), np.array([2, 0, 1, 4, 1.0]), np.array([0, 0, 4, 2, np.nan])
    )
    assert table.index.tolist() == [3, 5]
    assert table.loc[3, ["cmax", "tmax", "auc"]].tolist() == [4, 1, 4]
    assert table.loc[5, ["auc", "half_life"]].isna().all()


def bolus_problem(n, seed, truth, limit=0.0, occasions=1):
    """Subjects who get one bolus on each occasion, with a covariate `x`."""
    rng, hours = np.random.default_rng(seed), np.array([0.5, 2, 6, 12, 20])[:, None, None]
    own_occasion = np.eye(occasions).repeat(len(hours), axis=0)[:, :, None]

    def curve(logs, _):
        cl, v = np.exp(logs["cl"][:, None]), np.exp(logs["v"][:, None])
        return 100 / v * np.exp(-cl / v * np.tile(hours, (occasions, 1, 1))) * own_occasion

    covariates = {"x": rng.normal(0, 0.3, (n, 1))}
    own = truth.named(truth.draw(covariates, n, occasions, rng)[..., None])
    y = truth.residual.draw(curve(own, None).sum(axis=(2, 3)), rng)
    samples = Samples(np.where(y < limit, -np.inf, y), y.clip(limit)) if limit else Samples(y, y)
    return Problem(curve, samples, covariates, occasions)


def rich_population(error):
    return Population(
        {"cl": np.log(4), "v": np.log(30)},
        independent({"cl": 0.3, "v": 0.2}) | {("v", "cl"): 0.12},
        Residual(error),
        [Effect("cl", "x", 0.75)],
        {"cl": 0.15},
    )


ERROR_MODELS = [
    {"additive": 0.1},
    {"proportional": 0.12},
    {"additive": 0.05, "proportional": 0.1},
    {"exponential": 0.15},
]


@pytest.mark.parametrize("limit", [0, 0.4])
@pytest.mark.parametrize("error", ERROR_MODELS, ids="+".join)
def test_the_gradient_is_that_of_the_objective(error, limit):
    truth = rich_population(error)
    form = _Form(bolus_problem(15, 0, truth, limit, occasions=2), truth)
    vector = truth.vector + 0.05
    here = Fit(form, vector)
    differences = [
        (Fit(form, vector + step, here).penalised - Fit(form, vector - step, here).penalised)
        / 0.004
        for step in 0.002 * np.eye(len(vector))
    ]
    np.testing.assert_allclose(here.gradient, differences, rtol=0.005, atol=0.02)


@pytest.mark.parametrize("limit", [0, 0.4])
@pytest.mark.parametrize("error", ERROR_MODELS, ids="+".join)
def test_every_part_of_a_known_population_is_recovered(error, limit):
    truth = rich_population(error)
    fit = estimate(bolus_problem(250, 1, truth, limit, occasions=2), truth.at(truth.vector + 0.2))
    assert fit.converged
    assert (abs(fit.model.vector - truth.vector) < 3.5 * np.sqrt(np.diag(fit.covariance))).all()


def test_the_objective_with_censoring_is_near_the_integral():
    truth = Population(
        {"cl": 1.4, "v": 3.4}, independent({"cl": 0.3}), Residual({"exponential": 0.15})
    )
    problem, grid = bolus_problem(30, 2, truth, limit=0.8), np.linspace(-5, 5, 401)
    logs = {"cl": 1.4 + 0.3 * grid[None, None], "v": np.full((1, 1, 1), 3.4)}
    scatter = lognorm(0.15, scale=problem.curve(logs, None)[0, :, 0])
    y, exact = problem.samples.high[..., None], problem.samples.exact
    chance = np.where(exact[..., None], scatter.pdf(y), scatter.cdf(y)).prod(axis=1)
    integral = -2 * np.log(np.trapezoid(chance * norm.pdf(grid), grid)).sum()
    assert 0.5 < exact.mean() < 0.8
    expected = integral - exact.sum() * np.log(2 * np.pi)
    assert Evaluation(problem, truth).objective == pytest.approx(expected, abs=0.5)


@pytest.mark.parametrize(("low", "high"), [(1, 2), (30, np.inf), (-np.inf, -40), (25, 26)])
def test_censored_samples_keep_their_precision_in_the_tails(low, high):
    found = Residual({"additive": 1.0}).deviance(Samples(np.r_[low], np.r_[high]), np.zeros(1))
    inside = np.clip(0, low, high)
    assert found.value[0] == pytest.approx(
        -2 * (norm.logpdf(inside) - truncnorm.logpdf(inside, low, high))
    )
    assert found.slope[0] == pytest.approx(-2 * truncnorm.mean(low, high), rel=1e-6)


def test_standard_errors_match_the_scatter_of_repeated_studies():
    truth = replace(rich_population({"proportional": 0.12}), occasion_sd={})
    tables = [estimates(estimate(bolus_problem(50, seed, truth), truth)) for seed in range(40)]
    scatter = np.std([table.estimate for table in tables], axis=0, ddof=1)
    ratio = np.mean([table.se for table in tables], axis=0) / scatter
    assert ((0.7 < ratio) & (ratio < 1.4)).all()


def test_shrinkage_is_that_of_a_linear_model():
    y = np.random.default_rng(0).normal(0, np.sqrt(2), (3000, 1))
    problem = Problem(lambda p, _: p["a"][:, None], Samples(y, y), {})
    model = Population({"a": 0.0}, independent({"a": 1.0}), Residual({"additive": 1.0}))
    expected = dict.fromkeys(["a", "residual"], 1 - np.sqrt(0.5))
    assert Fit(_Form(problem, model), model.vector).shrinkage == pytest.approx(expected, abs=0.02)


def test_turnover_matches_the_ode_solver():
    records = sl.Dosing(simulate_trial(6, doses=[100], marker=True)).records
    typical = Population({"ka": 0.0, "cl": 1.5, "v": 3.5}, {}, Residual({"additive": 0.0}))
    kinetics, rows = Kinetics(0, CurveLayout([True]), typical), records.endpoint == 1
    course = Course(records, 1, kinetics, kinetics.subjects(records))
    values = {"baseline": 100.0, "emax": -80, "ec50": 0, "kout": np.log(0.1)}
    ours = course({name: np.full((1, 1, 1), x) for name, x in values.items()}, np.arange(1))

    def change(t, response):
        waits, k = (t - np.array([0, 24, 48])).clip(0), np.exp(1.5 - 3.5)
        level = (100 / np.exp(3.5) / (1 - k) * (np.exp(-k * waits) - np.exp(-waits))).sum()
        return 0.1 * (100 * (1 - 0.8 * level / (1 + level)) - response)

    times = records.time[rows & (records.subject == 0)]
    run = solve_ivp(change, (-1, 72), [100], t_eval=times, max_step=0.25)
    np.testing.assert_allclose(ours.ravel(), run.y[0], rtol=0.005)


@pytest.mark.parametrize(
    ("name", "typical", "variances", "objective"),
    [
        ("theo_sd", [1.589, 2.752, 31.80], [0.402, 0.0703, 0.0196], 116.81),
        ("warfarin", [0.590, 0.1343, 7.73], [0.448, 0.0804, 0.0502], 439.52),
    ],
)
def test_oral_fits_match_nlmixr2(shared, name, typical, variances, objective):
    """The references are nlmixr2 5.0's, with est="focei"."""
    study = sl.read_dosing(shared / "data" / "dosing" / f"{name}.csv")
    model = sl.PopulationModel(compartments=1, error="additive").fit(study)
    assert model.typical_ == pytest.approx(
        dict(zip(["ka", "cl", "v"], typical, strict=True)), rel=0.03
    )
    assert model.objective_ == pytest.approx(objective, abs=0.1)
    spread = model.estimates_.xs("SD between subjects", level="kind").estimate[:3]
    np.testing.assert_allclose(spread**2, variances, rtol=0.06)


@pytest.mark.parametrize(("name", "weight"), [("pheno_sd.csv", "WT"), ("pheno.dta", "WGT")])
def test_phenobarbital_matches_nonmem(shared, name, weight):
    """The reference is NONMEM 7.4.2's, with METHOD=1 INTERACTION, from Pharmpy's example."""
    effects = {"cl": {weight: 1}, "v": {weight: 1, "APGR < 5": None}}
    model = sl.PopulationModel(1, "proportional", "iv", covariates=effects)
    found = model.fit(sl.read_dosing(shared / "data" / "dosing" / name)).estimates_.loc["DV"]
    assert model.objective_ == pytest.approx(586.276, abs=0.05)
    assert model.typical_ == pytest.approx({"cl": 0.0046956 * 1.4, "v": 0.98426 * 1.4}, rel=0.01)
    assert np.exp(found.estimate["effect", "APGR < 5 on v"]) == pytest.approx(1.1589, rel=0.01)


def test_summaries_match_a_fine_integral_and_plain_regressions():
    time = np.array([0, 0.25, 0.57, 1.12, 2.02, 3.82, 5.1, 7.03, 9.05, 12.12, 24.37])
    value = 12 * (np.exp(-0.1 * time) - np.exp(-1.5 * time)) * np.exp(0.03 * np.sin(7 * time))
    found = summarize(np.zeros(11, int), time, value).loc[0]
    fine = np.linspace(0, time[-1], 100_001)
    falling = np.exp(np.interp(fine, time[1:], np.log(value[1:])))
    curve = np.where(fine <= found.tmax, np.interp(fine, time, value), falling)
    assert found.auc == pytest.approx(np.trapezoid(curve, fine), rel=1e-6)
    lines = [
        linregress(time[-k:], np.log(value[-k:])) for k in range(3, (time > found.tmax).sum() + 1)
    ]
    adjusted = [1 - (1 - x.rvalue**2) * (k - 1) / (k - 2) for k, x in enumerate(lines, 3)]
    best = [x for x, fit in zip(lines, adjusted, strict=True) if fit >= max(adjusted) - 1e-4][-1]
    assert found.half_life == pytest.approx(-np.log(2) / best.slope)
