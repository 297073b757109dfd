import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from congeal import InputError
from congeal.files.columns import two_views
from congeal.files.measurements import read_table
from congeal.files.numbers import parse_number
from congeal.files.output import write_table
from congeal.files.tables import read_text_table

CLEAN = "name,a,b\nx,1.5,2000\ny,-3,4.25\nz,5,6\nw,7,9\n"
VALUES = [[1.5, 2000], [-3, 4.25], [5, 6], [7, 9]]
SAVED_OTHERWISE = {
    "byte-order mark": "\ufeff" + CLEAN,
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned with spaces": CLEAN.replace(",", "   ").replace("\n", " \n "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("2000", "2.000"),
    "thousands commas": CLEAN.replace("2000", '"2,000"'),
    "declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Survey of 2020,,\n,,\n" + CLEAN,
    "comments": "# made by hand\n" + CLEAN.replace("z,", "# checked\nz,"),
    "note below": CLEAN + "\nSource: the survey\n",
    "blank rows and columns": "".join(f",{line},\n,,,,\n" for line in CLEAN.splitlines()),
    "repeated header": CLEAN.replace("z,", "name,a,b\nz,"),
    "row names from R": CLEAN.removeprefix("name,"),
    "index from pandas": ",a,b\n0,1.5,2000\n1,-3,4.25\n2,5,6\n3,7,9\n",
    "identifiers": "Sample ID,a,b\n10,1.5,2000\n11,-3,4.25\n17,5,6\n23,7,9\n",
    "dates with dots": "day,a,b\n1.1.2024,1.5,2000\n2.1.2024,-3,4.25\n3.1.24,5,6\n4.1.24,7,9\n",
    "dates as serials": "Date,a,b\n45292,1.5,2000\n45293,-3,4.25\n45294,5,6\n45295,7,9\n",
    "padded with NUL": CLEAN.replace("x,", "x\0,"),
    "typographic minus": CLEAN.replace("-", "−"),
    "code fence": f"```csv\n{CLEAN}```\n",
}


@pytest.fixture
def save(tmp_path):
    def write(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


@pytest.mark.parametrize("form", SAVED_OTHERWISE)
def test_a_table_as_people_save_it_gives_the_clean_result(save, form):
    found = read_table(save(SAVED_OTHERWISE[form])).measurements()
    assert found.names == ["a", "b"]
    assert_allclose(found.values, VALUES)


@pytest.mark.parametrize("foot", ["Total,10.5,2019.25\n", ",10.5,2019.25\n", "Mean,2.6,505\n"])
def test_a_summary_row_is_not_taken_for_data(save, foot):
    with pytest.warns(UserWarning, match="line 6 sums up"):
        assert_allclose(read_table(save(CLEAN + foot)).measurements().values, VALUES)


def test_a_row_of_units_is_not_taken_for_data(save):
    with pytest.warns(UserWarning, match="line 2 holds units"):
        table = read_table(save(CLEAN.replace("x,", ",kg,-\nx,")))
    assert_allclose(table.measurements().values, VALUES)


def test_a_category_called_average_is_data(save):
    text = CLEAN.replace("x,", "average,").replace("w,", "average,")
    assert_allclose(read_table(save(text)).measurements().values, VALUES)


def test_a_first_row_of_data_is_kept_and_one_of_years_is_not(save):
    body = "1,5,2\n7,3,4\n2,2,9\n"
    with pytest.warns(UserWarning, match="no header"):
        assert read_table(save(body)).measurements().values.shape == (3, 3)
    assert read_table(save(body), header=True).measurements().names == ["1", "5", "2"]
    for header in ("1990,2000,2010\n", "0,1,2\n"):
        assert read_table(save(header + body)).measurements().values.shape == (3, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("4.25", ""), r"line 3 \(data row 2\), column 'b': the value is missing"),
        (CLEAN.replace("-3", "NA"), r"line 3 .* column 'a': the value 'NA' is missing"),
        (CLEAN.replace("z,5", "z,five"), r"line 4 .* column 'a': the value 'five' is not a number"),
        (CLEAN.replace("z,5", "z,inf"), "'inf' is not a number"),
        (CLEAN + "v\n", r"line 6 .* missing"),
        ("a,b\n1 kg,2\n3 kg,4\n", "'1 kg' is not a number"),
        ("a;b\n1.234;2\n3.456;4\n", "decimals or for thousands"),
        (CLEAN.replace("4.25", "4,25"), "line 3: there are 4 cells"),
        (CLEAN.replace("y,", '"y,'), "line 3: a quotation mark is never closed"),
        ("a,b\n", "no rows"),
        ("\n\n", "empty"),
    ],
)
def test_a_fault_is_named(save, text, message):
    with pytest.raises(InputError, match=message):
        read_table(save(text)).measurements()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_are_refused_with_the_remedy(save, encoding):
    with pytest.raises(InputError, match="CSV UTF-8"):
        read_table(save(CLEAN.replace("x", "é"), encoding=encoding))


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("$1,234.50", 1234.5),
        ("(5)", -5),
        ("5-", -5),
        ("12%", 0.12),
        ("1'000", 1000),
        ("TRUE", 1),
        ("1,5", np.nan),
        ("1 2", np.nan),
        ("--1", np.nan),
        ("10²", np.nan),
    ],
)
def test_dressed_numbers(cell, value):
    assert_allclose(parse_number(cell, "."), value)


def test_only_chosen_columns_are_checked(save):
    table = read_table(save(CLEAN.replace("4.25", "?")))
    for found in (table.measurements(["A"]), table.measurements(["2:3"], ignore=["b"])):
        assert found.names == ["a"]


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}])
def test_a_large_table_reads_the_same_and_still_names_its_faults(tmp_path, options):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(8000, 4)), columns=list("abcd"))
    frame.insert(0, "name", ["007"] + ["NA x"] * 7999)
    frame.to_csv(tmp_path / "large.csv", index=False, **options)
    found = read_table(tmp_path / "large.csv").measurements()
    assert_allclose(found.values, frame[list("abcd")], rtol=1e-11)
    assert found.labels["name"][2] == "007"
    frame.loc[7000, "c"] = np.nan
    frame.to_csv(tmp_path / "large.csv", index=False, **options)
    with pytest.raises(InputError, match=r"line 7002 .* column 'c'"):
        read_table(tmp_path / "large.csv").measurements()


@pytest.mark.parametrize(
    ("other", "message"), [(CLEAN + "v,1,1\n", "4 and 5"), (CLEAN.replace("w", "v"), "'w'")]
)
def test_two_tables_must_hold_the_same_rows(save, other, message):
    with pytest.raises(InputError, match=message):
        two_views([read_table(save(CLEAN)), read_table(save(other, "other.csv"))], (), (), ())


def test_text_stays_text_through_writing_and_reading(tmp_path):
    labels = ["007", "NA", "=1+1", "'", "'=x", "-", ",", ";", '"', "#", "a\nb", "字"]
    frame = pd.DataFrame({"file": [f"#{n} a.png" for n in range(len(labels))], "label": labels})
    write_table(tmp_path / "labels.csv", frame)
    table = read_text_table(tmp_path / "labels.csv")
    assert table.to_numpy().tolist() == frame.to_numpy().tolist()
    assert table.index.tolist() == [*range(2, 13), 14]
