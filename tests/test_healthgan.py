import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

import synthlong as sl
from synthlong.columns.gate import Gate
from synthlong.generators.tabular.transform import bell, fit_transform
from synthlong.generators.tabular.wgan import LEAK, _forward, critic_loss


def test_labels_are_encoded_by_the_truncated_normal():
    rng = np.random.default_rng(0)
    labels = np.repeat([[0.0], [1.0]], [3000, 7000], axis=0)
    transform = fit_transform(labels, ["category"], Gate.singly(len(labels)))
    encoded = transform.encode(labels, bell(rng.random(labels.shape)))[:, 0]
    assert stats.kstest(encoded[3000:], stats.truncnorm(-3, 3, 0.35, 0.7 / 6).cdf).pvalue > 0.01
    assert transform.decode(np.array([[-1.0], [0], [1], [2]])).ravel().tolist() == [1, 1, 0, 0]


def test_the_penalty_has_the_gradient_of_finite_differences():
    stream = torch.Generator().manual_seed(0)
    shapes = [(3, 5), (5,), (5, 1), (1,), (8, 3), (8, 3), (8, 1)]
    *critic, real, fake, share = (
        torch.rand(shape, generator=stream, dtype=torch.float64) - 0.3 for shape in shapes
    )
    assert torch.autograd.gradcheck(
        lambda *weights: critic_loss(list(weights), real, fake, share, 10),
        [w.requires_grad_() for w in critic],
    )


@pytest.mark.parametrize("features", [3, 20])
def test_the_written_out_penalty_is_autograds(features):
    stream = torch.Generator().manual_seed(0)
    shapes = [(features, 6), (6,), (6, 5), (5,), (5, 1), (1,), (9, features), (9, features), (9, 1)]
    *critic, real, fake, share = (torch.rand(shape, generator=stream) - 0.4 for shape in shapes)
    between = torch.lerp(fake, real, share).requires_grad_()
    (slope,) = torch.autograd.grad(_forward(critic, between, LEAK).sum(), between)
    penalty = critic_loss(critic, real, fake, share, 1) - critic_loss(critic, real, fake, share, 0)
    assert penalty.item() == pytest.approx((slope.norm(dim=1) - 1).square().mean().item(), rel=1e-4)


def two_visits(n):
    rng = np.random.default_rng(0)
    level = rng.normal(size=(n, 1)) + 0.5 * rng.normal(size=(n, 2))
    table = pd.DataFrame(
        {
            "id": np.repeat(range(n), 2),
            "visit": [1, 2] * n,
            "x": (30 + 40 * level.ravel()).clip(0, 60).round(),
        }
    )
    return sl.Cohort(table, "id", "visit")


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_masses_and_dependence_are_learned(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    real = two_visits(800)
    fake = sl.HealthGan(device=device).fit(real, seed=0).sample(5000, seed=0)
    for measure in [
        lambda w: (w.x_1 == 0).mean(),
        lambda w: (w.x_2 == 60).mean(),
        lambda w: w.x_1.corr(w.x_2) / 3,
    ]:
        assert measure(fake.to_wide()) == pytest.approx(measure(real.to_wide()), abs=0.025)


def test_the_paper_preset_runs_on_few_subjects_and_touches_no_global_state():
    state = torch.random.get_rng_state()
    model = sl.HealthGan("paper", epochs=3).fit(two_visits(40), seed=0)
    assert [w.shape for w in model.learned_.model.model.weights[::2]] == [(100, 4), (4, 3), (3, 2)]
    assert model.sample(seed=0).table.x.between(0, 60).all() and torch.equal(
        state, torch.random.get_rng_state()
    )


def test_gaussian_does_not_span_the_real_rows():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"id": np.repeat(range(30), 60), "t": list(range(60)) * 30, "x": rng.normal(size=1800)}
    )
    real = sl.Cohort(table, "id", "t")
    assert len(sl.Gaussian(preset="paper").fit(real, seed=0).learned_.model.model.spread) == 6
    assert len(sl.Gaussian().fit(real, seed=0).learned_.model.model.spread) == 6


@pytest.mark.parametrize("generator", [sl.Gaussian, sl.Parzen])
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_baselines_keep_dependence_and_take_subjects_who_are_all_alike(generator, preset):
    real = two_visits(800)
    wide = generator(preset=preset).fit(real, seed=0).sample(3000, seed=0).to_wide()
    assert wide.x_1.corr(wide.x_2) == pytest.approx(real.to_wide().corr().x_1.x_2, abs=0.1)
    alike = sl.Cohort(real.table.assign(x=1), "id", "visit")
    assert set(generator(preset=preset).fit(alike, seed=0).sample(9, seed=0).table.x) == {1}
