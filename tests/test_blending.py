"""Avatar and Pca against known truths."""

import numpy as np
import pandas as pd
import pytest

import synthlong as sl
from synthlong.datasets.trial import simulate_trial
from synthlong.generators.blending.axes import fit_axes
from synthlong.generators.blending.donors import PaperBlend, cap_weights, donor_weights, find_donors
from synthlong.generators.blending.pca import fit_arms

both = pytest.mark.parametrize("generator", [sl.Avatar, sl.Pca])


def synthetic(generator, table, n=900, **options):
    return generator().fit(sl.Dosing(table, **options), seed=0).sample(n, seed=0).table


def log_levels(table, at):
    """Each subject's log concentration at one nominal time."""
    rows = table[(table.NTIME == at) & (table.CMT == 2)].set_index("ID")
    return np.log(rows.DV)


@pytest.mark.parametrize("seed", range(5))
def test_weights_are_capped_shares(seed):
    rng = np.random.default_rng(seed)
    weights = donor_weights(rng.lognormal(0, 4, (500, 3 + seed)).round(2), rng)
    assert np.allclose(weights.sum(axis=1), 1) and 0 <= weights.min() and weights.max() <= 0.5
    assert np.allclose(cap_weights(weights), weights)


def test_nobody_is_their_own_donor_even_among_twins():
    points, group = np.repeat(np.arange(8.0), 5)[:, None], np.arange(40) % 2
    donors = find_donors(points, 3, group)[1]
    assert (donors != np.arange(40)[:, None]).all() and (group[donors] == group[:, None]).all()


def test_a_blend_without_noise_stays_in_the_hull():
    from scipy.spatial import Delaunay

    rng, group = np.random.default_rng(0), np.zeros(500, int)
    rows = rng.normal(size=(40, 3))
    blends = PaperBlend(rows, ["number"] * 3, group[:40], 5, 0.0).draw(group, rng)
    assert (Delaunay(rows).find_simplex(blends, tol=1e-9) >= 0).all()


def test_axes_agree_with_scikit_learn():
    from sklearn.decomposition import PCA

    rng = np.random.default_rng(0)
    rows = rng.normal(size=(100, 3)) @ rng.normal(size=(3, 12)) + rng.normal(0, 0.5, (100, 12))
    theirs = PCA(0.9).fit((rows - rows.mean(axis=0)) / rows.std(axis=0)).components_
    assert np.allclose(np.abs(fit_axes(rows, 0.9).directions), np.abs(theirs))
    assert len(fit_axes(rows[:10], 0.9).directions) == 2


def test_published_pca_keeps_each_arms_mean():
    rng, arm = np.random.default_rng(0), np.arange(3000) % 3
    rows = rng.normal(3 * arm[:90, None], 1, (90, 6))
    drawn = fit_arms(rows, ["number"] * 6, arm[:90], 3).draw(arm, rng)
    assert np.allclose(pd.DataFrame(drawn).groupby(arm).mean().mean(axis=1), [0, 3, 6], atol=0.3)


@both
@pytest.mark.parametrize("power", [1.0, 1.4])
def test_dose_exponent_and_spread_are_kept(generator, power):
    real = simulate_trial(150, days=1)
    real["DV"] *= (real.DOSE / 100) ** (power - 1)

    def figures(table):
        level, dose = log_levels(table, 4), np.log(table.groupby("ID").DOSE.first())
        slope = np.polyfit(dose, level, 1)[0]
        return slope, (level - slope * dose).std(), log_levels(table, 23.5).corr(level)

    assert figures(synthetic(generator, real)) == pytest.approx(figures(real), rel=0.12)


@both
def test_values_follow_the_subjects_own_doses(generator):
    """Half of the subjects skip the second of three doses. Their next trough shows it."""
    full, single = simulate_trial(120, doses=[100]), simulate_trial(120, doses=[100], days=1)
    skips = full.ID % 2 == 0
    trough = skips & (full.NTIME == 47.5)
    full.loc[trough, "DV"] = (single.DV[single.NTIME == 23.5].to_numpy()[1::2] * 0.09).round(4)
    real = full[~(skips & (full.NTIME == 24))]

    def drop(table):
        return (
            log_levels(table, 47.5).groupby(table.groupby("ID").EVID.sum()).mean().diff().iloc[-1]
        )

    assert drop(real) > 2 and drop(synthetic(generator, real)) == pytest.approx(drop(real), rel=0.2)


@both
@pytest.mark.parametrize("seed", range(3))
def test_slow_metabolisers_stay_a_group(generator, seed):
    real = simulate_trial(200, seed, doses=[100], days=1, slow=0.4)
    real["DV"] *= np.where(real.ID.map(log_levels(real, 23.5)) > -0.3, 3, 1)

    def in_the_gap(table):
        return log_levels(table, 12).between(0.5, 1.0).mean()

    assert in_the_gap(real) < 0.04 and in_the_gap(synthetic(generator, real)) < 0.06
    assert in_the_gap(synthetic(lambda: sl.Pca("paper"), real)) > 0.15


@both
def test_a_group_that_a_covariate_predicts_keeps_that_link(generator):
    real = simulate_trial(200, doses=[100], days=1)
    chance = np.random.default_rng(0).random(201)[real.ID]
    real["DV"] *= np.where(chance < np.where(real.SEX == "M", 0.75, 0.25), 8, 1)

    def difference(table):
        return log_levels(table, 4).groupby(table.groupby("ID").SEX.first()).mean().diff()["M"]

    assert difference(synthetic(generator, real)) == pytest.approx(difference(real), abs=0.2)


@both
def test_weight_and_response_keep_their_effects(generator):
    real = simulate_trial(240, doses=[0, 50, 200], marker=True)

    def figures(table):
        people = table.groupby("ID").first()
        level = log_levels(table[table.DOSE > 0], 2) - np.log(people.DOSE[people.DOSE > 0])
        marker = table[(table.CMT == 3) & (table.NTIME == 71.5)].groupby("DOSE").DV.median()
        return np.polyfit(np.log(people.WT[level.index]), level, 1)[0], *(marker / marker[0])[1:]

    assert figures(synthetic(generator, real)) == pytest.approx(figures(real), rel=0.2)


@pytest.mark.parametrize("preset", ["default", "paper"])
@both
@pytest.mark.parametrize("seed", range(6))
def test_any_small_study_gives_a_valid_table(generator, preset, seed):
    rng = np.random.default_rng(seed)
    n, doses = [6, 7, 9, 12, 20, 30][seed], [[100], [0, 100], [10, 300]][seed % 3]
    table = simulate_trial(n, seed, doses, 1 + seed % 3, marker=seed > 1, limit=0.8 * (seed % 2))
    table = table[(rng.random(len(table)) < 1 - 0.1 * seed) | (table.NTIME == 0)]
    table = [table, table.drop(columns=["NTIME", "WT", "SEX"])][seed % 2]
    table = table.assign(
        DV=table.DV.mask(table.CMT == 3, [0, 0, 7, 1e9, -1, 0][seed] * (table.ID % 2))
    )
    fake = generator(preset).fit(sl.Dosing(table), seed).sample(60, seed)
    assert len(sl.Dosing(fake.table)) == 60 and fake.table.dtypes.equals(table.dtypes)
    values = fake.table.DV[fake.table.EVID == 0]
    assert np.isfinite(values).all() and values[fake.table.CMT == 2].min() >= 0


@pytest.mark.parametrize("preset", ["default", "paper"])
@both
def test_cohorts(generator, preset, clinic):
    fake = generator(preset).fit(sl.Cohort(clinic, "patient", "seen"), 0).sample(600, 0).table
    assert fake.dtypes.equals(clinic.dtypes) and (fake.packs[~fake.smoker] == 0).all()
    assert fake.weight.mean() == pytest.approx(clinic.weight.mean(), rel=0.03)
    assert fake.weight.corr(fake.groupby("patient").weight.shift()) > 0.8
    if preset == "default":
        assert fake.weight.std() == pytest.approx(clinic.weight.std(), rel=0.1)


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: sl.Pca("papr"), "no preset 'papr'"),
        (lambda: sl.Avatar(k=2), "at least 3"),
        (lambda: sl.Avatar(noise=-1), "0 or more"),
        (lambda: sl.Avatar(k=12).fit(sl.Dosing(simulate_trial(12))), "below the number"),
    ],
)
def test_bad_settings(make, message):
    with pytest.raises(sl.InputError, match=message):
        make()


@both
def test_crossover_study(shared, generator):
    study = sl.read_dosing(shared / "data" / "dosing" / "mavoglurant.csv")

    def figures(table):
        periods = table[table.MDV == 0].groupby(["ID", "OCC"])
        auc = np.log(periods.apply(lambda rows: np.trapezoid(rows.DV, rows.TIME)))
        slope = np.polyfit(np.log(periods.DOSE.first()), auc, 1)[0]
        return slope, auc.std(), table.groupby("ID").OCC.nunique().mean()

    model = generator().fit(study, seed=0)
    real, fake = figures(study.table), figures(model.sample(1200, seed=0).table)
    assert abs(fake[0] - real[0]) < 0.15 and 0.8 < fake[1] / real[1] < 1.25
    assert fake[2] == pytest.approx(real[2], abs=0.03)


@pytest.mark.parametrize("generator", [sl.Avatar, sl.Pca])
@pytest.mark.parametrize("share", [0.3, 0.8])
def test_concentrations_that_are_reported_as_zero_stay_as_common(generator, share):
    table = sl.simulate_trial(60, days=2)
    table["DV"] *= table.DV > table.DV[table.DV > 0].quantile(share)
    values = generator().fit(sl.Dosing(table), 0).sample(200, 0).table.DV.dropna()
    assert (values == 0).mean() == pytest.approx((table.DV.dropna() == 0).mean(), abs=0.05)
    assert values.max() < 2 * table.DV.max()
