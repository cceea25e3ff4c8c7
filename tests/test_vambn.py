import inspect

import numpy as np
import pandas as pd
import pytest
import torch
from pgmpy.causal_discovery import HillClimbSearch
from scipy import special, stats

import synthlong as sl
from synthlong.columns.gate import Gate
from synthlong.datasets.donald import donald_layout
from synthlong.generators.vambn.compression import Scale
from synthlong.generators.vambn.hivae import Likelihood
from synthlong.generators.vambn.network import Node, fit_network
from synthlong.generators.vambn.search import MixedBic, search_graph
from synthlong.generators.vambn.settings import PAPER, Settings
from synthlong.rules.core import breakers

QUICK = {"epochs": 6}


def softplus(x):
    return np.logaddexp(0, x)


def ordinal_chances(p):
    up_to = stats.logistic.cdf(np.cumsum(softplus(p[1:])), loc=p[0])
    return np.diff(np.r_[0, up_to, 1])


@pytest.mark.parametrize(
    ("kind", "levels", "reference"),
    [
        ("real", 0, lambda p: stats.norm(p[0], np.sqrt(softplus(p[1]) + 1e-3))),
        ("count", 0, lambda p: stats.poisson(softplus(p[0]))),
        ("categorical", 2, lambda p: stats.bernoulli(special.expit(p[0]))),
        (
            "categorical",
            5,
            lambda p: stats.rv_discrete(values=(range(5), special.softmax(np.r_[0, p]))),
        ),
        ("ordinal", 4, lambda p: stats.rv_discrete(values=(range(4), ordinal_chances(p)))),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_likelihoods_match_scipy(kind, levels, reference, seed):
    likelihood = Likelihood(kind, levels)
    p = np.random.default_rng(seed).normal(size=likelihood.size) + (kind in ("count", "ordinal"))
    parameters, truth = torch.tensor(p).expand(20_000, -1), reference(p)
    stream = torch.Generator().manual_seed(seed)
    if levels:
        x = likelihood.label_at(parameters, torch.rand(len(parameters), generator=stream)).double()
    else:
        x = likelihood.draw_amount(parameters, stream).double()
    expected = truth.logpdf(x[:200]) if kind == "real" else truth.logpmf(x[:200])
    np.testing.assert_allclose(likelihood.log_prob(parameters, x)[:200], expected, atol=1e-4)
    assert x.mean() == pytest.approx(truth.mean(), abs=4 * truth.std() / np.sqrt(len(x)))
    assert x.std() == pytest.approx(truth.std(), rel=0.05)


def test_the_positive_likelihood_is_a_shifted_lognormal():
    scale = Scale("positive", moments=np.array([[2.0], [0.4]]))
    drawn = Likelihood("positive", 0).draw_amount(
        torch.zeros(5000, 1, 2), torch.Generator().manual_seed(0)
    )
    truth = stats.lognorm(0.4 * np.sqrt(softplus(0) + 1e-3), -1, np.exp(2))
    assert stats.kstest(scale.decode(drawn.numpy())[:, 0], truth.cdf).pvalue > 0.01


def planted_graph(seed, tiers=5, width=6):
    """Tiers of one discrete and several continuous nodes, each with parents in the tier before."""
    rng, nodes, columns, edges = np.random.default_rng(seed), [], [], set()
    for i in range(tiers * width):
        tier, discrete = divmod(i, width)[0], i % width == 0
        earlier = (
            []
            if not tier
            else [i - width]
            if discrete
            else (tier - 1) * width + rng.choice(width, 2, replace=False)
        )
        signal = sum(rng.choice([-1, 1]) * columns[p] for p in earlier) + np.zeros(1500)
        value = signal + rng.normal(size=1500)
        columns.append((value > np.median(value)) * 1.0 if discrete else value / value.std())
        nodes.append(Node(str(i), "code", 2 * discrete, tier))
        edges |= {(int(p), i) for p in earlier}
    tier, discrete = np.arange(len(nodes)) // width, np.arange(len(nodes)) % width == 0
    return (
        nodes,
        np.column_stack(columns),
        edges,
        (tier[:, None] < tier) & ~np.outer(~discrete, discrete),
    )


@pytest.mark.parametrize("additive", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_search_recovers_a_planted_graph(seed, additive):
    nodes, table, edges, allowed = planted_graph(seed)
    settings = Settings(max_parents=5, additive=additive)
    parents = search_graph(nodes, table, (allowed, np.zeros_like(allowed)), settings)
    found = {(p, child) for child, own in enumerate(parents) for p in own}
    assert len(found & edges) >= 0.97 * len(edges) and len(found - edges) <= 0.12 * len(edges)
    drawn = fit_network(nodes, table, parents, additive, Gate.singly(len(table))).sample(
        20_000, np.random.default_rng(0)
    )
    assert np.abs(np.corrcoef(drawn.T) - np.corrcoef(table.T)).max() < 0.12


def test_our_moves_climb_as_high_as_pgmpys_own():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(500, 7)) @ (np.eye(7) + np.triu(rng.random((7, 7)) < 0.3, 1))
    nodes, free = [Node(str(i), "code") for i in range(7)], ~np.eye(7, dtype=bool)
    score = MixedBic(nodes, table, False)
    ours = search_graph(nodes, table, (free, np.zeros_like(free)), PAPER)
    theirs = HillClimbSearch(score, max_indegree=5, return_type="dag", show_progress=False).fit(
        pd.DataFrame(table)
    )
    total = sum(score.local_score(child, tuple(parents)) for child, parents in enumerate(ours))
    assert total >= score.score(theirs.causal_graph_) - 10
    residual = table[:, 6] - np.polyval(np.polyfit(table[:, 0], table[:, 6], 1), table[:, 0])
    gain = (
        stats.norm.logpdf(residual, 0, residual.std()).sum()
        - stats.norm.logpdf(table[:, 6], table[:, 6].mean(), table[:, 6].std()).sum()
    )
    assert score.gains(6, (), np.array([0]))[0] == pytest.approx(gain - np.log(500) / 2, abs=0.05)


@pytest.fixture(scope="module")
def children():
    columns = [
        "pers_ID",
        "sex",
        "visit",
        "alter",
        "time",
        "EW_p",
        "Fett_p",
        "KH_p",
        "wo_tage",
        "m_ovw",
        "m_schulab",
    ]
    return sl.Cohort(
        sl.simulate_nutrition(200).table[columns].query("visit < 6"), "pers_ID", "visit"
    )


MODULES = {"clock": ["alter", "time"], "diet": ["EW_p", "Fett_p", "KH_p", "wo_tage"]}


def test_the_published_graph_keeps_its_lists(children):
    model = sl.Vambn("per-visit", "paper", MODULES, changes=QUICK).fit(children, seed=0)
    nodes, edges = (
        {node.name: node for node in model.learned_.model.nodes},
        set(model.graph().edges),
    )
    assert {
        ("diet.z1@2", "diet.z1@3"),
        ("diet.s@2", "diet.z1@2"),
        ("missed@4", "clock.z1@4"),
        ("missed@0", "missed@1"),
    } <= edges
    for parent, child in ((nodes[a], nodes[b]) for a, b in edges):
        assert parent.visit <= child.visit and child.role != "static"
        assert parent.levels or not child.levels
        assert child.role != "missed" or parent.role == "missed"
    assert max(degree for _, degree in model.graph().in_degree) <= 5


def test_users_own_edges(children):
    options = {"modules": MODULES, "changes": QUICK | {"code_size": 2}}
    graph = (
        sl.Vambn(
            "ft",
            forbidden=[("clock", "diet"), ("diet", "clock")],
            required=[("sex", "diet.z2")],
            **options,
        )
        .fit(children, 0)
        .graph()
    )
    assert ("sex", "diet.z2") in graph.edges
    assert not any({a.split(".")[0], b.split(".")[0]} == {"clock", "diet"} for a, b in graph.edges)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variant": "lstm"}, "no variant 'lstm'"),
        ({"preset": "fast"}, "no preset"),
        ({"changes": {"size": 3}}, "no setting 'size'"),
        ({"modules": {"a": ["EW_p"], "b": ["ew_p"]}}, "two modules"),
        ({"modules": {"a": ["protein"]}}, "no column 'protein'"),
        ({"required": [("sex", "food")]}, "no node or module 'food'"),
        ({"required": [("M1.z1", "sex")]}, "from a number to a label"),
        ({"required": [("M1.z1", "M1.z2"), ("M1.z2", "M1.z1")]}, "cycle"),
        ({"device": "abacus"}, "cannot use the device"),
        ({"grid": ["spring"]}, "must list times"),
    ],
)
def test_bad_options(children, options, message):
    with pytest.raises(sl.InputError, match=message):
        sl.Vambn(**options).fit(children, seed=0)


@pytest.mark.parametrize("variant", ["per-visit", "ft", "mt"])
def test_the_paper_preset_bare_repaired_and_complete(children, variant):
    state = torch.get_rng_state(), torch.get_num_threads()
    model = sl.Vambn(variant, "paper", MODULES, changes=QUICK).fit(children, seed=0)
    assert not breakers(children.rule_set, model.sample(seed=0).panel).any()
    model.enforce_rules = False
    bare = model.sample(500, seed=0)
    assert breakers(children.rule_set, bare.panel).mean() > 0.9
    assert bare.panel.visits.mean() == pytest.approx(children.panel.visits.mean(), rel=0.1)
    assert (model.sample(100, seed=0, complete=True).panel.visits == 6).all()
    assert torch.equal(state[0], torch.get_rng_state()) and state[1] == torch.get_num_threads()


def test_irregular_visits_on_a_chosen_grid(pbcseq):
    grid = [0, 182, *range(365, 3000, 365)]
    fake = sl.Vambn("ft", grid=grid, changes=QUICK).fit(pbcseq, seed=0).sample(500, seed=0).table
    assert (fake.groupby("id").day.first() == 0).mean() > 0.97 and (fake.day <= fake.futime).all()
    later = fake.day[fake.day > 0]
    distance = np.abs(later.to_numpy()[:, None] - grid).min(axis=1)
    assert 3 < np.median(distance) < 40 and later.nunique() > 300


def test_a_donald_table_comes_back_in_its_layout(tmp_path):
    wide = donald_layout(sl.simulate_nutrition(120))
    sl.write_table(wide, tmp_path / "donald.csv")
    real = sl.read_donald(tmp_path / "donald.csv")
    model = sl.Vambn("ft", modules=sl.donald_modules("ii"), changes=QUICK).fit(real, seed=0)
    assert [len(module.places) for module in model.learned_.codec.modules] == [26, 4, 3]
    fake = model.sample(seed=0).table
    assert list(fake) == list(wide) and not fake.SA_fam_ID_VIS00.isin(wide.SA_fam_ID_VIS00).any()


def test_the_layout_has_the_studys_columns(shared):
    published = pd.read_csv(shared / "data/donald_columns.csv").col
    assert sorted(donald_layout(sl.simulate_nutrition(200)).columns[1:]) == sorted(published)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_training_on_a_gpu(children):
    fake = sl.Vambn(device="cuda").fit(children, seed=0).sample(500, seed=0).table
    assert fake.Fett_p.mean() == pytest.approx(children.table.Fett_p.mean(), abs=1)


def test_complete_histories_still_end_in_death():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.repeat(range(300), rng.integers(1, 7, 300))})
    table["visit"] = table.groupby("id").cumcount()
    table["dead"] = ~table.id.duplicated(keep="last") & (table.id < 120)
    model = sl.Vambn(changes={"epochs": 15}).fit(sl.Cohort(table, "id", "visit"), seed=0)
    own = model.sample(1000, seed=0, complete=True).table.groupby("id")
    visits, died = own.size(), own.dead.any()
    assert died.mean() == pytest.approx(0.4, abs=0.05) and (visits[~died] == 6).mean() > 0.97
    assert visits[died].mean() == pytest.approx(3.5, abs=0.4)


@pytest.mark.parametrize("name", ["graph", "plot_graph"])
def test_methods_that_load_a_library_on_first_use_have_a_signature(name):
    assert list(inspect.signature(getattr(sl.Vambn, name)).parameters) == ["self"]
