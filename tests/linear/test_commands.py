import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from congeal import CCA, PCA
from congeal.sample import load_digits


@pytest.fixture
def table(tmp_path):
    values = np.random.default_rng(0).normal(size=(40, 5)) @ np.triu(np.ones((5, 5)))
    frame = pd.DataFrame(values, columns=["a", "b", "<b>c", "=d+1", "e"])
    frame.insert(0, "name", [f"row {number}" for number in range(40)])
    frame.to_csv(tmp_path / "table.csv", index=False)
    return frame


def test_pca_of_a_table(cli, tmp_path, table):
    result = cli("pca", tmp_path / "table.csv", "-k", 2, "--standardise", "-o", tmp_path / "out")
    assert result.exit_code == 0
    assert "40 rows of 5 columns, standardised. Not analysed: name." in result.output
    values = table.iloc[:, 1:]
    scores = pd.read_csv(tmp_path / "out/scores.csv")
    assert scores["name"].equals(table["name"])
    assert_allclose(scores[["PC1", "PC2"]], PCA(2).fit_transform(values / values.std()))
    assert "'=d+1" in (tmp_path / "out/loadings.csv").read_text()
    assert "&lt;b&gt;c" in (tmp_path / "out/report.html").read_text()


def test_pca_of_images_goes_on_past_a_damaged_one(cli, tmp_path):
    images = load_digits()[0][:12, :, 3:]
    (tmp_path / "in").mkdir()
    for number, image in enumerate(images):
        Image.fromarray(image).save(tmp_path / f"in/{number + 1}.png")
    (tmp_path / "in/0.png").write_text("not a picture")
    assert cli("pca", tmp_path / "in", "-k", 3, "-o", tmp_path / "out").exit_code == 1
    scores = pd.read_csv(tmp_path / "out/scores.csv")
    assert scores["problem"].notna().tolist() == [True] + [False] * 12
    assert_allclose(scores.iloc[1:, 1:4], PCA(3).fit_transform(images))
    assert np.load(tmp_path / "out/components.npz")["components"].shape == (3, 28, 25)

    Image.new("RGB", (9, 9)).save(tmp_path / "in/0.png")
    assert "--size" in cli("pca", tmp_path / "in", "-o", tmp_path / "out").output
    assert cli("pca", tmp_path / "in", "--size", 8, "-k", 1, "-o", tmp_path / "out").exit_code == 0


def test_cca_of_columns_equals_cca_of_two_tables_in_another_order(cli, tmp_path, table):
    table.iloc[:, :3].to_csv(tmp_path / "x.csv", index=False)
    table.drop(columns=["a", "b"])[::-1].to_csv(
        tmp_path / "y.csv", sep=";", decimal=",", index=False
    )
    expected = CCA().fit(table[["a", "b"]], table.iloc[:, 3:]).wilks_test()
    for inputs in (
        [tmp_path / "table.csv", "--x", "a:b"],
        [tmp_path / "x.csv", tmp_path / "y.csv"],
    ):
        assert cli("cca", *inputs, "--permutations", 19, "-o", tmp_path / "out").exit_code == 0
        found = pd.read_csv(tmp_path / "out/correlations.csv")
        assert_allclose(
            found[["correlation", "p_value"]].T, [expected.correlation, expected.p_value]
        )
        assert found["permutation_p"][0] == 0.05
        scores = pd.read_csv(tmp_path / "out/scores.csv")
        assert scores["X1"].corr(scores["Y1"]) == pytest.approx(expected.correlation[0])


def test_cca_with_more_columns_than_rows_points_to_the_ridge(cli, tmp_path, shared_data):
    tables = [shared_data / f"tables/nutrimouse_{name}.csv" for name in ("gene", "design")]
    refused = cli("cca", *tables, "-o", tmp_path)
    assert refused.exit_code == 2
    assert "--ridge auto" in refused.output
    assert "(rank 5 of 7)" in cli("cca", *tables, "--ridge", "auto", "-o", tmp_path).output
    assert pd.read_csv(tmp_path / "correlations.csv")["held_out"][0] > 0.8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cca"], "--x and --y"),
        (["cca", "--x", "a,b", "--y", "b"], "in both"),
        (["cca", "--x", "f"], "no column 'f'"),
        (["cca", "--x", "name"], "'row 0' is not a number"),
        (["cca", "--x", "a", "--ridge", "much"], "--ridge"),
        (["pca", "-k", "9"], "n_components=9"),
        (["pca", "-k", "nan"], "n_components"),
    ],
)
def test_mistakes_get_a_message_and_no_output(cli, tmp_path, table, arguments, message):
    result = cli(*arguments, tmp_path / "table.csv", "-o", tmp_path / "out")
    assert result.exit_code == 2
    assert message in result.output
    assert not (tmp_path / "out").exists()


def test_an_input_is_never_replaced_by_a_result(cli, tmp_path, table):
    path = (tmp_path / "table.csv").rename(tmp_path / "scores.csv")
    before = path.read_bytes()
    assert cli("pca", path, "-o", tmp_path).exit_code == 2
    assert path.read_bytes() == before
