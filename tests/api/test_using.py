"""Using a result: assigning new rows, telling when they are strange, saving and loading."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

import clustervet as cv
from clustervet.rows.memory import ArrayRows
from clustervet.selection import labelling
from clustervet.selection.familiarity import DriftWarning

pytestmark = pytest.mark.filterwarnings("error::clustervet.selection.familiarity.DriftWarning")
CENTRES = np.array([[40, 3500], [48, 3500], [44, 5500]])


def birds(seed, n=600, shares=(1 / 3, 1 / 3, 1 / 3)):
    rng = np.random.default_rng(seed)
    kinds = rng.choice(3, n, p=shares)
    frame = pd.DataFrame(CENTRES[kinds] + rng.normal(size=(n, 2)) * [1, 200])
    frame.columns = ["bill", "grams"]
    return frame.assign(keeper=np.array(["Zofia", "Yusuf", "Xanthe"])[kinds], site="Quarry")


@pytest.fixture(scope="module")
def found():
    return cv.select(birds(0))


@pytest.fixture
def saved(found, tmp_path):
    return found.save(tmp_path / "model.json")


def test_a_loaded_model_gives_the_same_answers(found, saved):
    for loaded in (
        cv.load(saved),
        cv.load(saved.parent),
        pickle.loads(pickle.dumps(cv.load(saved))),
    ):
        assert (loaded.k, loaded.structure) == (3, "separated")
        assert loaded.evidence.reasons == found.evidence.reasons
        assert loaded.evidence.predictive.summary == found.evidence.predictive.summary
        assert np.array_equal(loaded.predict(birds(0)), found.labels)
        pd.testing.assert_frame_equal(loaded.assign(birds(1)), found.assign(birds(1)))


def test_the_model_file_holds_no_cell_that_was_set_aside_and_no_picture(saved):
    text = saved.read_text()
    assert not any(cell in text for cell in ["Zofia", "Yusuf", "Xanthe", "Quarry"])
    check = json.loads(text)["evidence"]["predictive"]
    assert (check["plane"], check["margins"]) == (None, [])


def test_columns_are_matched_by_name_or_else_by_position(found):
    new = birds(1).set_axis(range(1000, 1600))
    expected = found.predict(new)
    assert np.array_equal(found.predict(new[["site", "grams", "bill"]]), expected)
    assert np.array_equal(found.predict(new[["bill", "grams"]].to_numpy()), expected)
    assert found.assign(new).index.equals(new.index)
    with pytest.raises(cv.InputError, match="grams"):
        found.predict(new.rename(columns={"grams": "weight"}))


@pytest.mark.parametrize(
    "spoil",
    [lambda new: new.assign(grams=new.grams / 1000), lambda new: new[["grams", "bill"]].to_numpy()],
    ids=["kilograms", "swapped"],
)
def test_wrong_units_and_swapped_columns_are_unfamiliar(found, spoil):
    with pytest.warns(DriftWarning, match="100% of them are unfamiliar"):
        assert found.assign(spoil(birds(1))).unfamiliar.all()
    with pytest.warns(DriftWarning):
        found.predict(spoil(birds(1)))


def test_fresh_rows_are_familiar_but_not_the_space_between_groups(found):
    assert found.assign(birds(1, 5000)).unfamiliar.mean() < 0.005
    odd = pd.DataFrame({"bill": [40, 36, np.nan, 48], "grams": [3500, 5600, np.nan, np.nan]})
    assigned = found.assign(odd)  # one odd row is no drift
    assert assigned.unfamiliar.tolist() == [False, True, True, False]
    assert assigned.cluster[2] == -1


@pytest.mark.parametrize("n", [1, 8, 60, 30_000])
def test_batches_from_the_same_source_have_not_drifted(found, n):
    assert not any(found.drift(birds(seed, n)) for seed in range(1, 9))


def test_drift_names_what_changed(found):
    new = birds(1)
    assert "Shares changed" in str(found.drift(birds(1, shares=(0.8, 0.1, 0.1))))
    assert "1 column moved: bill" in str(found.drift(new.assign(bill=new.bill + 1.5)))
    assert "missing in grams" in str(
        found.drift(new.assign(grams=new.grams.where(new.index < 300)))
    )


def nudge(record):
    record["familiarity"]["limits"]["log_density"] += 1


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda record: record.update(format_version=3), "newer"),
        (lambda record: record.update(format="clustervet-result"), "in model.json"),
        (lambda record: record.pop("model"), "damaged"),
        (lambda record: record.pop("checksum"), "damaged"),
        (nudge, "damaged"),
    ],
)
def test_an_edited_model_is_refused(saved, edit, message):
    record = json.loads(saved.read_text())
    edit(record)
    saved.write_text(json.dumps(record))
    with pytest.raises(cv.InputError, match=message):
        cv.load(saved)


def test_a_cut_or_foreign_file_is_refused_but_a_reformatted_one_is_not(saved):
    text = saved.read_text()
    saved.write_text(json.dumps(json.loads(text), indent=4, sort_keys=True))
    assert cv.load(saved).k == 3
    for content in [text[:900].encode(), b"", b"[1]", b"\x80\x04\xff", b"[" * 100_000]:
        saved.write_bytes(content)
        with pytest.raises(cv.InputError, match=r"model\.json is"):
            cv.load(saved)
    with pytest.raises(cv.InputError, match="cannot be read"):
        cv.load(saved.with_name("absent.json"))


def test_a_large_table_is_stored_compactly_and_its_sample_has_every_group(found, monkeypatch):
    monkeypatch.setattr(labelling, "_COMPACT_ROWS", 100_000)
    values = birds(1, 200_000, (0.5, 0.49998, 0.00002))[["bill", "grams"]].to_numpy()
    labelled = labelling.label_rows(ArrayRows(values), found.model, 3, seed=0)
    assert np.array_equal(labelled.labels, found.model.assign(values)[0])
    assert labelled.labels.itemsize + labelled.probability.itemsize == 6
    assert np.array_equal(labelled.sample.values, values[labelled.sample.positions])
    assert len(labelled.sample.values) < 21_000
    assert 0 < np.bincount(labelled.sample.labels).min() == labelled.sizes.min()


def test_an_alternative_can_be_taken_and_saved(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2)) + np.repeat([[0, 0], [7, 0], [60, 60]], 200, axis=0)
    found = cv.select(X)
    other = found.alternatives[0]
    taken = other.take()
    assert taken.k == other.k != found.k
    assert np.array_equal(taken.labels, other.labels)
    assert np.array_equal(cv.load(other.save(tmp_path)).predict(X), other.labels)
    assert np.array_equal(taken.alternatives[0].labels, found.labels)
