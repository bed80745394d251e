import pandas as pd
import pytest

from deap_gpso.tables.categories import UnusableColumnError, levels_of


@pytest.mark.parametrize(
    ("column", "levels"),
    [
        (pd.Series(["oak", " oak", None, "elm", "elm"]), ("elm", "oak")),
        (pd.Series(["5 mg", "10 mg", "NA"] * 3), ("10 mg", "5 mg", "NA")),
        (pd.Series(["May", "June"] * 3), ("June", "May")),
        (pd.Categorical([4.0, 6.0, 4.0], categories=[4.0, 6.0, 8.0]), ("4", "6")),
        (pd.Series([True, False], dtype=object), None),
        (pd.Series(["1.5", "2", "about 3"]), None),
        (pd.Series([f"{length} m" for length in range(5)]), None),
        (pd.Series([f"{share % 20}%" for share in range(100)]), None),
    ],
)
def test_a_column_has_categories_unless_it_is_meant_as_numbers(column, levels):
    assert levels_of(pd.Series(column)) == levels


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([f"S{row}" for row in range(10)], "identifiers"),
        ([f"S{row % 65}" for row in range(1000)], "identifiers"),
        (pd.date_range("2024", periods=3), "dates"),
        ([f"{day:02}.03.2024" for day in range(1, 29)], "dates"),
        *[
            ([date] * 4, "dates")
            for date in ("2024-03-01T10:00", "31.01.2024", "1/31/24", "31 Jan 2024", "12:30")
        ],
    ],
)
def test_identifiers_and_dates_are_named_as_such(cells, kind):
    with pytest.raises(UnusableColumnError, match=f"'key' .* {kind}"):
        levels_of(pd.Series(cells, name="key"))


def test_spellings_of_one_category_are_pointed_out():
    with pytest.warns(UserWarning, match="'Oak' and 'oak'"):
        assert levels_of(pd.Series(["oak", "Oak", "oak"])) == ("Oak", "oak")
