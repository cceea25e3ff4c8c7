"""The six promises, for every generator that learns from a dosing table."""

import base64
import random
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

import synthlong as sl
from synthlong.cli import app
from synthlong.datasets.trial import simulate_trial
from synthlong.evaluation.dosing.structure import check_validity
from synthlong.generators import base

GENERATORS = {
    "population": lambda: sl.PopulationModel(compartments=1, covariates=False),
    "avatar": sl.Avatar,
    "pca": sl.Pca,
    "avatar-paper": lambda: sl.Avatar("paper"),
    "pca-paper": lambda: sl.Pca("paper"),
}
RELEASED = sorted(Path(__file__).with_name("models").glob("dosing/*.synthlong"))
FILES = """case1_pkpd.csv.gz mad.csv mavoglurant.csv moxo.csv nimoData.csv pef.csv pheno.dta
pheno_sd.csv theo_md.csv theo_sd.csv warfarin.csv""".split()


def make_study(n=48):
    """Many dtypes, a placebo arm, censoring, a score, drop-outs and samples without a value."""
    rng = np.random.default_rng(0)
    table = simulate_trial(n, doses=[0, 100, 200], marker=True, limit=0.3)
    table = table[(table.ID % 5 > 0) | (table.NTIME < 48)].reset_index(drop=True)
    marker, lost = table.CMT == 3, (table.CMT == 2) & (rng.random(len(table)) < 0.08)
    score = pd.qcut(table.DV[marker], 4, labels=False) * 2
    return table.assign(
        ID="S-" + table.ID.astype(str).str.zfill(3),
        DV=table.DV.mask(marker, score).round(2).mask(lost | (table.EVID == 1)),
        CENS=table.CENS.mask(lost, 0).astype("int8"),
        AMT=table.AMT.where(table.EVID == 1).astype("Int64"),
        ARM=pd.Categorical(table.DOSE.map({0: "placebo", 100: "low", 200: "high"})),
        SITE=np.array(["007", "012"])[table.ID % 2],
        FED=table.ID % 4 < 2,
        WT=table.WT.astype("float32"),
        CRP=pd.Series(rng.lognormal(1, 0.5, len(table)).round(1)).where(marker),
        STUDY="ALPHA",
        UNUSED=np.nan,
    )


@pytest.fixture(scope="module")
def real():
    return make_study()


@pytest.fixture(scope="module", params=list(GENERATORS))
def generator(request):
    return GENERATORS[request.param]


@pytest.fixture(scope="module")
def model(generator, real):
    return generator().fit(sl.Dosing(real), seed=0)


@pytest.fixture(scope="module")
def fake(model):
    return model.sample(400, seed=1).table


def test_same_table_out(real, fake):
    assert list(fake) == list(real) and fake.dtypes.equals(real.dtypes)
    for name in ["EVID", "CMT", "CENS", "ARM", "DOSE", "SITE", "FED", "SEX", "STUDY", "NTIME"]:
        assert set(fake[name]) == set(real[name])
    assert fake.UNUSED.isna().all() and fake.DV[fake.EVID == 1].isna().all()
    assert fake.AMT.isna().equals(fake.EVID == 0)
    assert set(fake.DV[fake.CMT == 3]) == {0, 2, 4, 6}
    assert fake.DV.equals(fake.DV.round(2)) and fake.TIME.equals(fake.TIME.round(2))
    assert fake.WT.astype(str).str.fullmatch(r"\d+\.\d").all()
    assert fake.CRP.notna().equals(fake.CMT == 3)


def test_index_and_row_order_do_not_matter(generator, real, fake):
    moments = real.groupby(["ID", "TIME"]).ngroup()
    order = np.random.default_rng(0).permutation(moments.max() + 1)[moments]
    shuffled = real.iloc[np.argsort(order, kind="stable")]  # ties keep their order
    shuffled.index = shuffled.index % 7
    before = shuffled.copy()
    model = generator().fit(sl.Dosing(shuffled), seed=0)
    assert_frame_equal(model.sample(400, seed=1).table, fake)
    assert_frame_equal(shuffled, before)


def test_possible_histories(fake):
    subjects, drug = fake.groupby("ID"), fake[(fake.CMT == 2) & fake.DV.notna()]
    assert (subjects[["ARM", "DOSE", "WT", "SEX", "SITE", "FED"]].nunique() == 1).all(axis=None)
    assert subjects.TIME.is_monotonic_increasing.all()
    assert (fake.AMT == fake.DOSE).all() and fake.groupby("ARM").DOSE.nunique().max() == 1
    assert drug.DV.min() == 0.3 and (drug.DV[drug.CENS == 1] == 0.3).all()
    assert drug.DOSE.min() > 0 and not fake.CENS[fake.CMT != 2].any()
    assert len(sl.Dosing(fake)) == 400


def unguarded(model):
    """The guard's noise would blur rates that a small study is tested on."""
    return type(model)(**model.settings | {"risk": None}) if "risk" in model.settings else model


def test_observation_process_is_generated(generator, real):
    fake = unguarded(generator()).fit(sl.Dosing(real), seed=0).sample(400, seed=1).table
    for measure in [
        lambda t: t.groupby("ID").EVID.sum().mean(),
        lambda t: t.groupby("ID").size().std(),
        lambda t: t.groupby("ID").DV.count().mean(),
        lambda t: (t.TIME - t.NTIME).std(),
    ]:
        assert measure(fake) == pytest.approx(measure(real), rel=0.15)
    lost = [table.DV[table.CMT == 2].isna().mean() for table in (real, fake)]
    assert lost[1] == pytest.approx(lost[0], abs=0.03)


def test_nobodys_own_value_gets_out(generator, tmp_path):
    table = simulate_trial(36, days=2, doses=[100, 200])
    victim = table.ID == 4
    table = table.assign(
        NAME=("Person " + table.ID.astype(str)).mask(victim, "Zebedee Quaxworth"),
        CHART=(10_000_019 + table.ID * 523_417).mask(victim, 73519264),
        WT=table.WT.mask(victim, 987654.3),
        AMT=table.AMT.mask(victim & (table.NTIME == 24), 77713),
        ARM=pd.Categorical(np.where(victim, "Fabry arm", table.DOSE.astype(str))),
        RACE=np.where(victim, "Quaxian", np.where(table.ID % 3, "A", "B")),
        NOTE=np.where(victim & (table.EVID == 1), "Zebedee vomited", None),
        IPRED=table.DV.mask(victim, 5.5331177),
    )
    secrets = ["Zebedee", "Quax", "Fabry", "73519264", "98765", "9.8765", "77713", "5.5331177"]
    with warnings.catch_warnings(record=True, action="always") as told:
        real = sl.Dosing(table)
        model = unguarded(generator()).fit(real, seed=0)
    fake, messages = model.sample(720, seed=0).table, " ".join(str(w.message) for w in told)
    assert all(f"'{name}'" in messages for name in ["NAME", "CHART", "ARM", "RACE", "IPRED"])
    assert fake[["NAME", "CHART", "NOTE", "IPRED"]].isna().all(axis=None)
    assert not fake.ID.isin(table.ID).any() and set(fake.AMT) == {0, 100, 200}
    assert fake.WT.max() < 150 and 0 < fake.RACE.isna().mean() < 0.08
    assert fake.ARM.isna().mean() == pytest.approx(1 / 36, abs=0.01)

    html = sl.evaluate(real, fake).html() if generator is sl.Pca else ""  # any one report will do
    images = [base64.b64decode(data).decode() for data in re.findall(r"base64,([^\"]+)", html)]
    texts = [messages, repr(real), real._repr_html_(), repr(model)]
    texts += [
        re.sub(r"base64,[^\"]+|[0-9a-f]{64}", "", html),
        fake.to_csv(),
        str(fake.dtypes.tolist()),
    ]
    texts += [" ".join(re.findall(r">([^<]+)</text>", image)) for image in images]
    assert not [secret for secret in secrets for text in texts if secret in text]
    if not model.holds_rows:
        model.save(tmp_path / "model")
        with safetensors.safe_open(tmp_path / "model", "numpy") as file:
            assert not re.search(
                "Zebedee|Quax|Fabry|73519264|987654.3|77713", file.metadata()["model"]
            )
            arrays = [file.get_tensor(key) for key in file.keys()]
        assert not any(np.isin(array, [987654.3, 77713, 73519264]).any() for array in arrays)


def test_saved_model_draws_the_same(model, fake, tmp_path):
    if model.holds_rows:
        with pytest.raises(sl.InputError, match="cannot be saved"):
            model.save(tmp_path / "model")
        assert not list(tmp_path.iterdir())
    else:
        model.save(tmp_path / "model")
        assert_frame_equal(sl.load(tmp_path / "model").sample(400, seed=1).table, fake)


def test_one_seed_one_result(model, monkeypatch):
    monkeypatch.setattr(base, "BATCH_SUBJECTS", 20)
    states = random.getstate(), np.random.get_state()[1].tolist()
    alone = model.sample(50, seed=5).table
    monkeypatch.setattr(model, "n_jobs", 2)
    assert_frame_equal(model.sample(50, seed=5).table, alone)
    assert alone.ID.nunique() == 50 and not model.sample(1).table.equals(model.sample(1).table)
    assert states == (random.getstate(), np.random.get_state()[1].tolist())


def test_values_are_independent_draws_given_the_design(model):
    """A mean varies from draw to draw as much as independent subjects make it."""
    table = model.sample(3000, seed=2).table
    own = table[(table.DOSE == 200) & (table.CMT == 2) & (table.NTIME == 4)].DV.dropna()
    means = own.groupby(np.arange(len(own)) // 25).mean()
    assert 0.6 < means.std() / (own.std() / 5) < 1.45


@pytest.mark.parametrize("file", FILES)
def test_public_files_come_back_valid(shared, tmp_path, file):
    source, out = shared / "data" / "dosing" / file, Path(tmp_path, "out.csv")
    slow = file in ("case1_pkpd.csv.gz", "mad.csv", "moxo.csv")
    method = ["--method", "pca", "--risk", "none"] * slow  # Pca keeps no budget
    arguments = ["synthesize", str(source), "--dosing", "-o", str(out), "--seed", "0", *method]
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 0, result.output
    real, fake = sl.read_dosing(source), sl.read_dosing(out)
    assert list(fake.table) == list(real.table) and len(fake) == len(real)
    assert fake.shape.roles == real.shape.roles
    # A guard blurs a small study's counts of rows.
    bare = fake if slow else sl.PopulationModel(risk=None).fit(real, 0).sample(seed=0)
    for rows in ("is_dose", "is_sample"):
        ours, theirs = (getattr(study.records, rows).sum() for study in (real, bare))
        assert theirs == pytest.approx(ours, rel=0.1)
    assert not check_validity(real, real.like(fake.table))[1]


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_released_models_still_open(path):
    """These files were fitted to `simulate_trial(60)`. They are never written again."""
    fake = sl.load(path).sample(300, seed=0).table
    assert fake.ID.nunique() == 300
    assert fake.DV.median() == pytest.approx(simulate_trial(60).DV.median(), rel=0.15)
