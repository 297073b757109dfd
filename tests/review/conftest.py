import numpy as np
import pytest
from PIL import Image

from benchmarks.pages import examples_of, save_examples
from benchmarks.pages_text import FONTS, render
from congeal.sample import load_digits

TEXT = "Oscar owns one ox, Otto owns two;\nOdo's zoo has no cows or oxen.\nOur host cooks, Oona."


@pytest.fixture
def digits(tmp_path, monkeypatch):
    """A working folder with 150 digits, and examples of all but 7. Returns the true labels."""
    monkeypatch.chdir(tmp_path)
    images, truth = load_digits()
    first = np.delete(np.unique(truth, return_index=True)[1], 7)
    save_examples(tmp_path / "examples", images[first], truth[first].astype(str))
    np.save("images.npy", images[100:250])
    return truth[100:250].astype(str)


@pytest.fixture(scope="session")
def letters(tmp_path_factory):
    """An example of every character but O."""
    folder = tmp_path_factory.mktemp("letters")
    images, labels = examples_of(FONTS[0], "loose")
    del images[labels.index("O")], labels[labels.index("O")]
    save_examples(folder, images, labels)
    return str(folder)


@pytest.fixture
def text(tmp_path, monkeypatch):
    """A working folder with `page.png`. Returns its text."""
    monkeypatch.chdir(tmp_path)
    Image.fromarray(render(TEXT, FONTS[0], tracking=0.04).image).save("page.png")
    return TEXT + "\n"
