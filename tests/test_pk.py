"""Curves against an ODE solver, summaries, and population fits against references."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from synthlong.pk.curves import Timeline, concentrations
from synthlong.pk.nca import summarize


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
