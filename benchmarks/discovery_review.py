"""A review, answered from the true labels: what its questions gain, and how fast it updates."""

import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

import httpx
import numpy as np
from PIL import Image
from typer.testing import CliRunner

from benchmarks.data import mnist
from benchmarks.draws import Draw, digits, skewed_sizes
from benchmarks.measure import percent, show
from benchmarks.pages import examples_of, save_examples
from benchmarks.pages_text import FONTS, prose, render
from congeal.arrays import Array
from congeal.cli import app, options
from congeal.review.opening import open_session
from congeal.review.server import build_server, listen
from congeal.review.session import Session

_ANSWERS = (0, 3, 10, 20)


@contextmanager
def reviewing(*command: str) -> Iterator[Session]:
    """Run a command into a folder named after it, and open a session there."""
    CliRunner().invoke(app, [*command, "-o", command[0]], catch_exceptions=False)
    with open_session(Path(command[0]), options.recognizer_parameters, None) as session:
        yield session


@contextmanager
def serving(session: Session) -> Iterator[httpx.Client]:
    """Serve a session on a free port, and yield a client of it."""
    server = build_server(session)
    with listen(0) as listener:
        address = "http://{}:{}".format(*listener.getsockname())
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def _files_of(draw: Draw) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        np.savez("examples.npz", images=draw.examples, labels=draw.labels)
        np.save("images.npy", draw.queries)
        yield


def _next_question(order: str, session: Session, rng: np.random.Generator) -> int:
    if order == "congeal review" and len(asked := session.questions(1)):
        return int(asked[0])
    is_random = order == "at random"
    rank = rng.random(len(session.result)) if is_random else session.result.confidence
    return int(np.argmin(rank + session.answered))


def questions(split: str = "test", draws: int = 10) -> None:
    """Accuracy after some answers, on skewed digits of which only seven have an example."""
    rng = np.random.default_rng(0)
    right: dict[str, list[list[float]]] = {"congeal review": [], "least sure": [], "at random": []}
    for _ in range(draws):
        draw = digits(rng, mnist("train"), mnist(split), sizes=skewed_sizes(500), taught=7)
        truth = draw.truth.astype(str)
        with _files_of(draw), reviewing("label", "examples.npz", "images.npy") as session:
            for order, rows in right.items():
                rows.append([np.mean(session.result.label == truth)])
                for _ in range(_ANSWERS[-1]):
                    row = _next_question(order, session, rng)
                    session.answer([row], [truth[row]])
                    rows[-1].append(np.mean(session.result.label == truth))
                session.forget(np.flatnonzero(session.answered).tolist())
    show("answers", *_ANSWERS)
    for order, rows in right.items():
        show(order, *(percent(np.array(rows)[:, count]) for count in _ANSWERS))


def _time_answers(name: str, session: Session, client: httpx.Client) -> None:
    """From the request to the data of the next sheet, with the files rewritten."""
    sitting = client.post("/api/view", json={"kind": "questions"}).json()["sitting"]

    def edit(**query: object) -> float:
        start = time.perf_counter()
        client.post("/api/edit", json={"sitting": sitting, **query}).raise_for_status()
        client.post("/api/view", json={"kind": "questions"}).raise_for_status()
        return time.perf_counter() - start

    def confirm(rows: Array) -> float:
        labels = session.result.label[rows].tolist()
        return edit(action="answer", rows=rows.tolist(), labels=labels)

    for label in set(session.result.label.tolist()):
        if label.startswith("group-"):
            session.rename(label, label.removeprefix("group-"))
    order = np.random.default_rng(0).permutation(len(session.result))
    early = max(confirm(order[row : row + 1]) for row in range(5))
    session.answer(order[:1000].tolist(), session.result.label[order[:1000]].tolist())
    late = max(confirm(order[row : row + 1]) for row in range(1000, 1005))
    renaming = edit(action="rename", old=str(session.result.label[0]), label="new")
    classes = len(set(session.result.label))
    cells = (f"{seconds:.2f} s" for seconds in (early, late, renaming, edit(action="undo")))
    show(f"{name}: {len(session.result):,} glyphs, {classes} classes", *cells)


def update() -> None:
    """The slowest of five answers, at first and after 1,000 others; a renaming; an undo."""
    rng = np.random.default_rng(0)
    show("", "an answer", "after 1,000", "renaming", "undo")
    with _files_of(digits(rng, mnist("train"), mnist("test"))):
        pages = [f"page-{number}.png" for number in range(5)]
        for page in pages:
            Image.fromarray(render(prose(rng, 46), FONTS[3]).image).save(page)
        save_examples(Path("letters"), *examples_of(FONTS[3], "loose"))
        for command in (
            ("label", "examples.npz", "images.npy"),
            ("discover", "images.npy"),
            ("read", "letters", *pages),
        ):
            with reviewing(*command) as session, serving(session) as client:
                _time_answers(command[0], session, client)
