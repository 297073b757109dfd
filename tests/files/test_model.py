import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import StandardScaler

import congeal
from congeal import InputError, Recognizer
from congeal.files import model as model_files
from congeal.operators import LearnedFeatures
from tests.files.saved_models import KINDS
from tests.glyphs import letters

RELEASED = Path(__file__).with_name("version_1")


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write(path, contents):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in contents.items():
            archive.writestr(name, data)
    return path


def edited(tmp_path, old, new):
    contents = members(RELEASED / "recognizer.congeal")
    assert old in contents["header.json"]
    contents["header.json"] = contents["header.json"].replace(old, new)
    return write(tmp_path / "edited.congeal", contents)


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_model_gives_the_same_outputs(tmp_path, kind):
    fit, use = KINDS[kind]
    congeal.save(model := fit(), tmp_path / "model")
    assert_array_equal(use(congeal.load(tmp_path / "model")), use(model))


@pytest.mark.parametrize("kind", KINDS)
def test_version_1_files_give_their_recorded_outputs(kind):
    with np.load(RELEASED / "outputs.npz") as recorded:
        expected = recorded[kind]
    assert_allclose(
        KINDS[kind][1](congeal.load(RELEASED / f"{kind}.congeal")), expected, 1e-3, 3e-3
    )


def test_a_loaded_recogniser_keeps_its_own_network_and_takes_more_examples(tmp_path):
    own = LearnedFeatures.from_bytes(LearnedFeatures().network)
    congeal.save(Recognizer(features=own).fit(letters("AB"), ["A", "B"]), tmp_path / "model")
    assert (tmp_path / "model").stat().st_size > len(own.network)
    model = congeal.load(tmp_path / "model").partial_fit(letters("C"), ["C"])
    assert model.predict(letters("CBA")).tolist() == list("CBA")


def test_what_cannot_be_saved_is_refused_and_the_earlier_file_stays(tmp_path):
    path = tmp_path / "model"
    path.write_text("earlier")
    for model in (
        Recognizer(features=np.sqrt).fit(letters("AB"), ["A", "B"]),
        StandardScaler().fit([[0], [1]]),
    ):
        with pytest.raises(InputError, match="never a user's function or class"):
            congeal.save(model, path)
    with pytest.raises(NotFittedError):
        congeal.save(Recognizer(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_a_newer_file_asks_for_an_upgrade(tmp_path):
    with pytest.raises(InputError, match=r"version 2.*Upgrade"):
        congeal.load(edited(tmp_path, b'"version": 1', b'"version": 2'))


@pytest.mark.parametrize("name", [b"os.system", b"recognition.discover", b"training.Network"])
def test_only_listed_classes_are_built(tmp_path, name):
    with pytest.raises(InputError, match="unknown kind"):
        congeal.load(edited(tmp_path, b"recognition.Recognizer", name))


def test_a_pickled_array_is_not_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    np.save(buffer := io.BytesIO(), np.array([Trap()]))
    contents = members(RELEASED / "recognizer.congeal") | {"0.npy": buffer.getvalue()}
    with pytest.raises(InputError, match="damaged"):
        congeal.load(write(tmp_path / "model", contents))
    assert not (tmp_path / "ran").exists()


def test_a_model_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(model_files, "MAX_MODEL_BYTES", 1 << 20)
    contents = members(RELEASED / "pca.congeal") | {"0.npy": bytes(2 << 20)}
    with pytest.raises(InputError, match="over the limit"):
        congeal.load(write(tmp_path / "model", contents))


def test_an_array_listed_many_times_is_refused(tmp_path):
    many = json.dumps([{"array": 0}] * 1000).encode()
    with pytest.raises(InputError, match="damaged"):
        congeal.load(edited(tmp_path, b'"n_jobs": null', b'"n_jobs": null, "more": ' + many))


@settings(max_examples=150)
@given(st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_a_changed_or_missing_byte_is_caught_or_harmless(tmp_path_factory, where, change):
    data = bytearray((RELEASED / "pca.congeal").read_bytes())
    place, use = int(where * len(data)), KINDS["pca"][1]
    data[place] ^= change
    path = tmp_path_factory.getbasetemp() / "changed.congeal"
    path.write_bytes(data if change else data[:place])
    try:
        model = congeal.load(path)
    except InputError:
        return
    assert_array_equal(use(model), use(congeal.load(RELEASED / "pca.congeal")))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", KINDS)
def test_arrays_of_the_wrong_shape_never_crash_a_kernel(tmp_path, kind):
    """Checksums catch accidents. These files have valid ones, as a careless editor's would."""
    contents, refusals = members(RELEASED / f"{kind}.congeal"), 0
    for name in sorted(contents.keys() - {"header.json"}):
        array = np.atleast_1d(np.load(io.BytesIO(contents[name])))
        for wrong in (array[:1], array[..., :1], np.zeros_like(array), array[..., None]):
            np.save(buffer := io.BytesIO(), wrong)
            try:
                model = congeal.load(write(tmp_path / "m", contents | {name: buffer.getvalue()}))
                KINDS[kind][1](model)
            except (ValueError, IndexError, TypeError):
                refusals += 1
    assert refusals > 0
