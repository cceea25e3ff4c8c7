"""Nobody's own value gets out: on random tables, and in the ways in which one once did."""

import json
import os
import re
import warnings

import numpy as np
import pytest
from planting import Study, drawn_numbers, model_contents, numbers_in, traces

import synthlong as sl
from synthlong.generators.methods import METHODS, fresh_generator
from synthlong.kinds.review import review
from synthlong.kinds.spec import Spec
from synthlong.plots.style import Plot

KINDS = ("cohort", "events", "measurements")
ROUNDS = range(*map(int, os.environ.get("GATE_ROUNDS", "1").split(":")))  # "1:20" for a longer run


def quick(method, preset):
    """The method, with as little training as it takes."""
    if method.startswith("vambn"):
        return sl.Vambn(METHODS[method][1]["variant"], preset, changes={"epochs": 1})
    settings = {"preset": preset, "epochs": 1}
    generator = fresh_generator(method)
    return type(generator)(
        **{name: settings[name] for name in settings.keys() & generator.settings}
    )


def leaks(kind, generator, seed, path, monkeypatch=None):
    """Where secrets were found. With `monkeypatch`, the report and its figures are searched too."""
    study = Study(seed)
    (table, roles), secrets = getattr(study, kind)(), study.secrets
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        real = Spec(**roles).read(table)
        model = generator.fit(real, seed)
        fake = model.sample(2 * study.n, seed)
        report = sl.evaluate(real, fake) if monkeypatch else None
    texts = {
        "table": fake.table.to_csv() + repr(fake.table.dtypes.tolist()),
        "messages": " ".join(str(warning.message) for warning in caught),
        "reprs": f"{real!r} {real._repr_html_()} {fake!r} {model!r}",
        "spec": review(Spec(**roles), real),
    }
    found = {
        name: traces(secrets, text, numbers_in(text.replace(",", " ")), 1e-9)
        for name, text in texts.items()
    }
    if not model.holds_rows:
        model.save(path)
        found["model"] = traces(secrets, *model_contents(path), 1e-7)
    if report:
        drawn = [np.empty(0)]
        monkeypatch.setattr(Plot, "data_url", lambda plot: drawn.append(drawn_numbers(plot)))
        text = re.sub(r"<style.*?</style>", "", report.html(), flags=re.DOTALL)
        text += f"{json.dumps(report.metrics)} {report!r} {report.by_visit().to_json()}"
        found["report"] = traces(secrets, text, numbers_in(text), 5e-6, means=True)
        found["figures"] = traces(secrets, "", np.concatenate(drawn), 1e-7, means=True)
    return {name: own for name, own in found.items() if own}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", [3 * turn + i for turn in ROUNDS for i in range(3)])
def test_no_secret_leaves_with_a_release(kind, seed, tmp_path, monkeypatch):
    assert not leaks(kind, sl.VisitChain(), seed, tmp_path / "m", monkeypatch)


def test_no_quartile_of_an_interval_is_one_subjects_time(tmp_path, monkeypatch):
    assert not leaks("events", sl.VisitChain(), 5, tmp_path / "m", monkeypatch)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("turn", ROUNDS)
def test_no_secret_leaves_with_any_generator(kind, method, turn, tmp_path):
    seed = 1000 + 99 * turn + 33 * KINDS.index(kind) + list(METHODS).index(method)
    assert not leaks(kind, quick(method, ("default", "paper")[seed % 2]), seed, tmp_path / "m")


@pytest.mark.parametrize("kind", KINDS)
def test_the_search_finds_the_secrets_in_the_real_table(kind):
    study = Study(0)
    text = getattr(study, kind)()[0].to_csv()
    found = " ".join(traces(study.secrets, text, numbers_in(text.replace(",", " ")), 1e-9))
    assert all(word in found for word in study.secrets.texts)
    assert all(f"{name}: " in found for name, *_ in study.secrets.numbers if name != "length")
