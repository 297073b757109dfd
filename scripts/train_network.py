"""Train the network that congeal ships. docs/network.md gives the fonts and the runs.

python -m scripts.train_network OUT_DIR --fonts /usr/share/fonts
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks import data
from congeal.training.alphabets import Alphabets, Source, draw_batch
from congeal.training.descent import descend
from congeal.training.export import to_onnx
from congeal.training.network import Network
from congeal.training.shapes import Shapes
from congeal.training.strokes import invented_alphabet
from scripts.font_glyphs import VALIDATION_ALPHABETS, font_glyphs

CHECKPOINTS = 10


def omniglot_glyphs() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The background alphabets that are trained on."""
    background = data.omniglot("background")
    rows = ~np.isin(background["alphabet"], VALIDATION_ALPHABETS)
    return background["images"][rows], background["character"][rows], background["alphabet"][rows]


def cached(path: Path, make) -> Alphabets:
    """Alphabets from `make()`, kept in a file for the next run."""
    if not path.exists():
        images, character, alphabet = make()
        shapes = Shapes.from_ink(images)
        np.savez(path, shapes.codes, shapes.pen, shapes.length, character, alphabet)
    *fields, character, alphabet = np.load(path).values()
    return Alphabets(Shapes(*fields), character, alphabet)


def training_sources(folder: Path, fonts: list[Path]) -> list[Source]:
    """What each batch is made of: up to 120 classes, three drawings of each."""
    written = cached(folder / "omniglot.npz", omniglot_glyphs)
    printed = cached(folder / "fonts.npz", lambda: font_glyphs(fonts))
    return [
        Source(written.sample, classes=24, looseness=0.45, wear=0.25),
        Source(written.sample, classes=20, looseness=0.7, wear=0.9),
        Source(written.compounds, classes=15, looseness=0.35, wear=0.2),
        Source(printed.sample, classes=15, looseness=0.8, wear=0.4),
        Source(printed.sample, classes=13, looseness=1.15, wear=1.0),
        Source(invented_alphabet, classes=18, looseness=1.0, wear=0.8),
        Source(partial(invented_alphabet, flowing=True), classes=15, looseness=0.6, wear=0.3),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=float, default=55, help="of processor time")
    parser.add_argument("--resume", action="store_true", help="from the folder's network.pt")
    parser.add_argument("--rate", type=float, default=0.007)
    parser.add_argument("--fonts", type=Path, nargs="+", default=[Path("/usr/share/fonts")])
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)

    torch.manual_seed(0)
    rng = np.random.default_rng(int(arguments.resume))
    sources = training_sources(arguments.folder, arguments.fonts)
    typical = np.concatenate([draw_batch(sources, rng)[0] for _ in range(3)])
    network = Network()
    if arguments.resume:
        network.load_state_dict(torch.load(arguments.folder / "network.pt"))

    def progress(_steps: int) -> float:
        return time.process_time() / (60 * arguments.minutes)

    def save() -> None:
        torch.save(network.state_dict(), arguments.folder / "network.pt")
        (arguments.folder / "network.onnx").write_bytes(to_onnx(network, typical))

    losses, saved = [], 0
    for loss in descend(network, lambda: draw_batch(sources, rng), progress, arguments.rate):
        losses.append(loss)
        if len(losses) % 200 == 0:
            print(
                f"{progress(0):4.0%}  step {len(losses)}  loss {np.mean(losses[-200:]):.3f}  "
                f"{time.process_time() / 60:.1f} CPU minutes",
                flush=True,
            )
        if saved + 1 < min(progress(0) * CHECKPOINTS, CHECKPOINTS):
            saved += 1
            save()
    save()
    print(f"Done after {len(losses)} steps and {time.process_time() / 60:.1f} CPU minutes.")


if __name__ == "__main__":
    main()
