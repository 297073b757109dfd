import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

pytest.importorskip("onnx")
torch = pytest.importorskip("torch")

from congeal import InputError  # noqa: E402
from congeal.operators import LearnedFeatures, normalise  # noqa: E402
from congeal.sample import load_digits  # noqa: E402
from congeal.training import train_network  # noqa: E402
from congeal.training.adapting import _as_written  # noqa: E402
from congeal.training.alphabets import Alphabets, Source, draw_batch  # noqa: E402
from congeal.training.descent import contrastive_loss  # noqa: E402
from congeal.training.export import from_onnx  # noqa: E402
from congeal.training.inking import draw  # noqa: E402
from congeal.training.shapes import Shapes  # noqa: E402
from congeal.training.strokes import invented_alphabet  # noqa: E402


@pytest.fixture(scope="module")
def digits():
    images, labels = load_digits()
    return images[:400], labels[:400]


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


def agreement(first, second):
    first, second = (rows.reshape(len(rows), -1) for rows in (first, second))
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return np.sum(first * second, axis=1) / lengths


def test_tracing_measures_the_pen_and_the_length_of_a_bar():
    image = np.zeros((40, 150), np.uint8)
    image[10:22, 20:116] = 255
    shapes = Shapes.from_ink([image])
    assert shapes.pen[0] == pytest.approx(3, abs=0.5)
    assert shapes.length[0] == pytest.approx(54, abs=2)
    assert shapes.distances()[0, [32, 40], 32] == pytest.approx([-2.5, 5.5], abs=0.4)


def test_a_glyph_redrawn_without_bending_keeps_its_shape(digits):
    found = normalise(digits[0][:60])
    shapes = Shapes.from_ink(map(_as_written, found.images, found.moments))
    redrawn = draw(shapes, np.zeros(60), np.zeros(60), np.random.default_rng(0))
    assert np.median(agreement(redrawn, found.images)) > 0.93


def test_every_source_gives_drawings_that_resemble_their_own_class(digits):
    rng = np.random.default_rng(0)
    alphabets = Alphabets(Shapes.from_ink(digits[0]), digits[1], np.zeros(400))
    flowing = lambda *arguments: invented_alphabet(*arguments, flowing=True)  # noqa: E731
    for sample in (alphabets.sample, alphabets.compounds, invented_alphabet, flowing):
        glyphs, classes = draw_batch([Source(sample, 9, looseness=0.5, wear=0.5)], rng)
        assert np.bincount(classes).tolist() == [3] * 9
        rows = LearnedFeatures().transform(glyphs)
        nearest = np.argsort(rows @ rows.T)[:, -2]
        assert np.mean(classes[nearest] == classes) > 0.4  # Chance is 2 in 26.


def test_the_loss_is_cross_entropy_over_the_partner_and_the_rivals():
    rows = torch.nn.functional.normalize(torch.arange(18.0).reshape(6, 3).sin())
    scores = (rows @ rows.T / 0.07).fill_diagonal_(-torch.inf)
    expected = torch.nn.functional.cross_entropy(scores, torch.arange(6) ^ 1)
    assert_allclose(contrastive_loss(rows, torch.arange(6) // 2), expected, rtol=1e-5)


def test_a_network_read_back_from_its_file_gives_the_same_features(digits):
    glyphs, shipped = normalise(digits[0][:64]).images, LearnedFeatures()
    network = from_onnx(shipped.network, glyphs)
    for is_training in (False, True):
        rows = network.train(is_training)(torch.from_numpy(glyphs)).detach().numpy()
        assert agreement(rows, shipped.transform(glyphs)).min() > 0.99


def test_adapting_improves_on_images_that_were_held_out(digits):
    result = train_network(*digits, steps=25)
    assert result.held_out == sum(np.bincount(digits[1]) // 5)
    assert result.accuracy_after > result.accuracy_before > 0.8


def test_training_from_scratch_learns_and_repeats_exactly(digits):
    first, second = (train_network(*digits, from_scratch=True, steps=8) for _ in range(2))
    assert first.losses[-1] < first.losses[0]
    assert_array_equal(first.losses, second.losses)


def test_the_command_writes_a_network_that_labels_and_names_files_left_out(cli, digits, tmp_path):
    for index, (image, label) in enumerate(zip(digits[0][:20], digits[1], strict=False)):
        (tmp_path / "examples" / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(255 - image).save(tmp_path / "examples" / str(label) / f"{index}.png")
    (tmp_path / "examples" / str(label) / "broken.png").write_bytes(b"no")
    result = cli("train", tmp_path / "examples", "--steps", 2, "-j", 1, "-o", tmp_path / "own.onnx")
    assert result.exit_code == 1
    assert "broken.png" in result.output
    own = LearnedFeatures(tmp_path / "own.onnx")
    assert own.network != LearnedFeatures().network
    glyphs = normalise(digits[0][:9]).images
    assert agreement(own.transform(glyphs), LearnedFeatures().transform(glyphs)).min() > 0.5


def test_the_command_does_not_replace_the_network_that_it_starts_from(cli, tmp_path):
    own = tmp_path / "own.onnx"
    own.write_bytes(LearnedFeatures().network)
    result = cli("train", tmp_path, "--start", own, "-o", own)
    assert (result.exit_code, "would replace the input" in result.output) == (2, True)


def test_too_little_to_train_on_is_refused(digits):
    with pytest.raises(InputError, match="two classes"):
        train_network(digits[0][:9], ["a"] * 9)
    with pytest.raises(InputError, match="one label for each"):
        train_network(digits[0][:9], ["a"] * 8)
