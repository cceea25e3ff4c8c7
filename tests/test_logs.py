"""Event logs: the transform against its formula, the way back, and events in, events out."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import synthlong as sl
from synthlong.evaluation.events import score_events
from synthlong.generators.methods import fresh_generator
from synthlong.rules.order import draw_order


def random_log(seed):
    rng = np.random.default_rng(seed)
    n, rows, unit = rng.integers(1, 30), rng.integers(1, 120), [1, 0.25, 0.1][seed % 3]
    start = rng.integers(-30, 260, rows)
    length = rng.choice([0, 1, 7, 20, 60, 150], rows)
    table = pd.DataFrame(
        {
            "id": rng.integers(n, size=rows),
            "kind": rng.choice(list("abc"), rows),
            "start": start * unit,
            "end": (start + length) * unit,
        }
    )
    log = sl.Events(
        table,
        "id",
        "start",
        "end",
        "kind",
        subjects=pd.DataFrame({"id": range(n)}),
        min_subjects=100,
    )
    return log, unit, int(rng.integers(1, 50)), int(rng.integers(1, 9))


@pytest.mark.parametrize("seed", range(30))
def test_transform_equals_counting_each_tick(seed):
    log, unit, ticks, count = random_log(seed)
    found = {
        m: log.to_intervals(ticks * unit, count, measure=m).table
        for m in ["minutes", "count", "presence"]
    }
    for kind, own in log.table.groupby("kind"):
        busy, begun = np.zeros((2, len(log), ticks * count))
        for row in own.itertuples():
            start, end = round(row.start / unit), round(row.end / unit)
            busy[row.id, max(start, 0) : max(end, 0)] = 1
            begun[row.id, start : start + 1] += start >= 0
        busy, begun = (x.reshape(-1, ticks).sum(axis=1) for x in (busy, begun))
        assert np.allclose(found["minutes"][kind], busy * unit)
        assert np.array_equal(found["count"][kind], begun)
        assert np.array_equal(found["presence"][kind], busy + begun > 0)


@pytest.mark.parametrize("measure", ["minutes", "count", "presence"])
@pytest.mark.parametrize("seed", range(20))
def test_round_trip(seed, measure):
    log, unit, ticks, count = random_log(seed)
    table = log.to_intervals(ticks * unit, count, measure=measure)
    back = sl.Events.from_intervals(table, seed)
    again = back.to_intervals(ticks * unit, count, measure=measure).table
    assert np.allclose(again.reindex(columns=table.table.columns, fill_value=0), table.table)
    assert back.table.dtypes.equals(log.table.dtypes) and len(back) == len(log)
    if measure == "minutes":  # pieces that touch are joined
        assert not (back.table.start <= back.table.groupby(["id", "kind"]).end.shift()).any()


@pytest.mark.parametrize("width", [7, 60, 360])
def test_diaries_come_back_without_gap_or_overlap(width):
    table = sl.simulate_diaries(50).to_intervals(width, 1800 // width)
    back = sl.Events.from_intervals(table)
    assert_frame_equal(back.to_intervals(width, 1800 // width).table, table.table)
    assert (back.table.start == back.table.groupby("person").end.shift(fill_value=0)).all()


def test_dates_origins_and_open_ends():
    table = pd.DataFrame(
        {
            "id": ["a", "a", "b"],
            "from": ["01.03.2021 08:00", "01.03.2021 09:30", "25.03.2021 23:30"],
            "to": [None, "01.03.2021 10:00", None],
            "ward": ["ED", "ICU", "ED"],
            "came": ["01.03.2021 07:00"] * 2 + ["25.03.2021 23:00"],
        }
    )
    pattern = dict.fromkeys(["from", "to", "came"], "%d.%m.%Y %H:%M")
    log = sl.Events(table, "ID", "From", "to", "ward", dates=pattern)
    assert log.to_intervals("1h", 3).table.ED.tolist() == [60, 30, 0, 60, 60, 60]
    since = log.to_intervals(60, 3, origin="came")
    assert since.table.ED.tolist() == [0, 60, 30, 30, 60, 60]
    assert sl.Events.from_intervals(since).table["from"].equals(table["from"])
    assert log.to_intervals("1D", 1, origin="2021-03-01").table.ICU.tolist() == [30, 0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"end": [5, 1]}, "'end' is before the start"),
        ({"end": ["2021-01-01", "2021-01-02"]}, "both hold dates"),
        ({"start": ["soon", "later"]}, "neither numbers nor dates"),
        ({"id": [1, 3]}, "not in the table of subjects"),
    ],
)
def test_bad_logs_are_refused(change, message):
    table = pd.DataFrame({"id": [1, 2], "start": [0, 2], "end": [5, 4]} | change)
    with pytest.raises(sl.InputError, match=message):
        sl.Events(table, "id", "start", "end", subjects=pd.DataFrame({"id": [1, 2]}))


@pytest.mark.parametrize(
    "options",
    [
        {"width": 0},
        {"width": "1h"},
        {"count": 10**7},
        {"measure": "sum"},
        {"kinds": "golf"},
        {"origin": "sunrise"},
    ],
)
def test_bad_intervals_are_refused(options):
    with pytest.raises(sl.InputError):
        sl.simulate_diaries(20).to_intervals(**options)


@pytest.mark.parametrize("method", ["chain", "healthgan", "gaussian", "vambn-ft", "pca"])
def test_diaries_in_and_out(method, tmp_path):
    real = sl.simulate_diaries(150)
    model = fresh_generator(method).fit(real, seed=0)
    fake = model.sample(200, seed=0)
    assert fake.table.dtypes.equals(real.table.dtypes) and fake.subjects.dtypes.equals(
        real.subjects.dtypes
    )
    people = fake.table.groupby("person")
    assert (fake.table.start == people.end.shift(fill_value=0)).all()
    assert (people.end.last() >= 1440).sum() == 200 and (fake.table.end > fake.table.start).all()
    model.save(tmp_path / "model")
    assert_frame_equal(sl.load(tmp_path / "model").sample(200, seed=0).table, fake.table)


def test_the_young_keep_their_late_and_varied_hours():
    fake = (
        sl.VisitChain()
        .fit(sl.simulate_diaries(2500, activity="sleep"), seed=0)
        .sample(6000, seed=0)
    )
    first = fake.table[fake.table.start == 0].merge(fake.subjects)
    wake = first.end.groupby(first.age < 25)
    assert wake.mean().diff()[True] == pytest.approx(90, abs=20)
    assert wake.std()[True] / wake.std()[False] == pytest.approx(1.8, abs=0.35)


def test_row_order_does_not_matter():
    real = sl.simulate_transfers(40)
    shuffled = real.like(real.table.sample(frac=1, random_state=0))
    assert_frame_equal(
        *(sl.VisitChain().fit(log, seed=0).sample(seed=0).table for log in (real, shuffled))
    )


@pytest.fixture(scope="module")
def trial():
    """Adverse events in two tables, with people who have none, and one rare event."""
    rng = np.random.default_rng(0)
    people = pd.DataFrame(
        {"id": [f"s{i:03}" for i in range(200)], "arm": rng.choice(["drug", "placebo"], 200)}
    )
    people["began"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, 200), "D")
    events = people.loc[
        people.index.repeat(rng.poisson(np.where(people.arm == "drug", 3, 0.7)))
    ].reset_index(drop=True)
    days = rng.integers(-5, 60, len(events))
    events = events.assign(start=events.began + pd.to_timedelta(days, "D"), day=days + (days >= 0))
    events["end"] = (events.start + pd.to_timedelta(rng.integers(0, 40, len(events)), "D")).mask(
        rng.random(len(events)) < 0.3
    )
    events["term"] = ["Zebedee fever", *rng.choice(["rash", "cough"], len(events) - 1)]
    events = events.assign(
        seq=events.groupby("id").cumcount() + 1,
        event_id=7000 + events.index,
        grade=rng.integers(1, 4, len(events)),
    )
    return sl.Events(events.drop(columns="began"), "id", "start", "end", "term", subjects=people)


def test_two_tables_come_back_joinable(trial):
    fake = sl.VisitChain().fit(trial, seed=0).sample(1500, seed=0)
    assert fake.table.dtypes.equals(trial.table.dtypes) and fake.subjects.dtypes.equals(
        trial.subjects.dtypes
    )
    joined = fake.table.merge(fake.subjects, on="id", validate="many_to_one")
    assert len(joined) == len(fake.table) and (joined.arm_x == joined.arm_y).all()
    days = (joined.start - joined.began).dt.days
    assert (joined.day == days + (days >= 0)).all() and days.between(-5, 60).all()
    assert (joined.seq == joined.groupby("id").cumcount() + 1).all() and joined.grade.notna().all()
    assert joined.event_id.is_unique and not joined.event_id.isin(trial.table.event_id).any()
    for measure in [
        lambda log: (~log.subjects.id.isin(log.table.id)).mean(),
        lambda log: log.table.end.isna().mean(),
        lambda log: (log.table.arm == "drug").mean(),
    ]:
        assert measure(fake) == pytest.approx(measure(trial), abs=0.06)


@pytest.mark.parametrize("width", [None, "7D"])
def test_a_rare_kind_stays_inside(trial, width, tmp_path):
    real = sl.Events(
        trial.table, "id", "start", "end", "term", subjects=trial.subjects, width=width
    )
    release = sl.synthesize(real, seed=0)
    release.model.save(tmp_path / "model")
    texts = [
        repr(real),
        release.report.html(),
        str(release.report.metrics),
        release.synthetic.table.to_csv(),
    ]
    assert not any("Zebedee" in text for text in [*texts, (tmp_path / "model").read_text("latin1")])
    with pytest.raises(sl.InputError, match="its column's name would show it"):
        sl.VisitChain().fit(real.to_intervals("7D", kinds="Zebedee fever"))


def test_the_report_sees_faults_and_spares_a_real_sample():
    real, other, unseen = (sl.simulate_diaries(400, seed) for seed in range(3))
    report = sl.evaluate(real, other, unseen)
    assert not report.evidence.sections[0].findings and report.audit.verdict == "no leak found"
    assert report.metrics["events"]["gaps"] == 0 and "<h2>Episodes</h2>" in report.html()
    shorter = other.table.assign(end=other.table.end - 20 * (other.table.activity == "work"))
    swapped = shorter.replace({"activity": {"eating": "leisure", "leisure": "eating"}})
    found = " ".join(sl.evaluate(real, real.like(swapped, other.subjects)).findings)
    assert all(
        words in found for words in ["have gaps", "time of 'eating'", "moves from kind to kind"]
    )
    assert sl.audit(real, real, unseen).verdict == "leak found"


def test_the_report_shows_the_days_in_hospital_and_not_the_months_between():
    real, other = sl.simulate_transfers(100), sl.simulate_transfers(100, seed=1)
    section = score_events(real, other, {}, np.random.default_rng(0))
    assert "32 intervals of 6 h" in section.intro and len(section.plots) >= 4
    assert section.tables["Per subject"].index[-1] == "(rare or blank)"


def test_mimic_transfers(shared):
    table, people = (
        sl.read_table(shared / f"data/mimic/{name}.csv") for name in ["transfers", "patients"]
    )
    real = sl.Events(table, "subject_id", "intime", "outtime", "careunit", subjects=people)
    fake = sl.VisitChain().fit(real, seed=0).sample(300, seed=0)
    assert fake.table.dtypes.equals(table.dtypes) and fake.table.transfer_id.is_unique
    joined = fake.table.merge(fake.subjects)
    start, end, death = (pd.to_datetime(joined[name]) for name in ["intime", "outtime", "dod"])
    assert not (start < end.groupby(joined.subject_id).shift()).any()
    assert not (start > death + pd.Timedelta(days=2)).any()
    assert end.isna().equals(joined.eventtype == "discharge")


def test_dated_diaries_are_whole_at_the_end_of_the_study():
    table = sl.simulate_diaries(40).table
    day = pd.Timestamp("2021-01-01") + pd.to_timedelta(3 * table.person, "D")
    dated = table.assign(**{c: day + pd.to_timedelta(table[c], "min") for c in ["start", "end"]})
    real = sl.Events(dated, "person", "start", "end", "activity")
    fake = sl.VisitChain().fit(real, seed=0).sample(300, seed=0).table.groupby("person")
    assert (fake.size() == 1).mean() < 0.02
    assert (fake.end.last() - fake.start.first() >= pd.Timedelta(real.episodes.horizon, "ms")).all()


def test_a_start_that_is_the_previous_stop_is_drawn_before_its_own_stop():
    stop = np.random.default_rng(0).integers(1, 50, (60, 4)).cumsum(axis=1)
    table = pd.DataFrame({"id": np.repeat(range(60), 4), "n": [1, 2, 3, 4] * 60})
    table = table.assign(start=np.c_[np.zeros(60, int), stop[:, :3]].ravel(), stop=stop.ravel())
    cohort = sl.Cohort(table, "id", "n", rules="start == previous(stop)", discover=False)
    assert draw_order(cohort.schema, cohort.rule_set, cohort.panel) == [0, 1, 2]


def test_a_day_count_that_skips_zero_is_no_ratio():
    rng = np.random.default_rng(0)
    days = rng.integers(-3, 200, 600)
    table = pd.DataFrame({"id": np.repeat(range(200), 3), "n": [1, 2, 3] * 200, "days": days})
    rules = sl.Cohort(table.assign(day=days + (days >= 0)), "id", "n").rules
    assert rules and not any("/" in rule for rule in rules)


def test_one_subjects_dates_are_read_like_everyones():
    table = sl.simulate_transfers(30).table
    times = {name: table[name].dt.strftime("%d/%m/%Y %H:%M") for name in ["intime", "outtime"]}
    real = sl.Events(table.assign(**times), "subject_id", "intime", "outtime", "careunit")
    model = sl.VisitChain().fit(real, seed=0)
    assert all(len(model.sample(1, seed=seed)) == len(real.subset([seed])) for seed in range(8))
