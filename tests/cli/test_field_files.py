import argparse

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from deap_gpso.cli.field_files import add_field_options, read_field

ROWS = [(x, y, x / 100, y / 1000) for y in (0, 50, 100) for x in (10, 20, 30, 40)]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(options):
    parser = argparse.ArgumentParser()
    add_field_options(parser)
    return read_field(parser.parse_args(["--field", *options.split()]))


def table(rows=ROWS, columns="xyuv"):
    return pd.DataFrame(rows, columns=list(columns))


@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ",", "encoding": "utf-8-sig"}])
def test_rows_in_any_order_make_a_grid_with_land_where_they_are_empty_or_absent(style):
    rows = table(columns="XYUV").drop(index=0)
    rows.loc[5, "U"] = np.nan
    rows.sample(frac=1, random_state=0)[list("VXUY")].to_csv("f.csv", index=False, **style)
    field = read("f.csv --dt 100")
    assert field.bounds == ((5, 45), (-25, 125))
    assert np.argwhere(field.land).tolist() == [[0, 0], [1, 1]]
    np.testing.assert_allclose([*field.u[2], *field.v[:, 3]], [10, 20, 30, 40, 0, 5, 10])


def test_a_strip_of_land_without_rows_is_still_land():
    rows = [(x, y, 0.1, 0) for x in (0, 1, 2, 4, 5) for y in range(3) if (x, y) != (2, 0)]
    table(rows).to_csv("f.csv", index=False)
    assert read("f.csv --dt 1").land.sum(axis=0).tolist() == [0, 0, 1, 3, 0, 0]


@pytest.mark.parametrize("times", [(0, 7200), ("2020-01-01 23:00", "2020-01-02 01:00")])
def test_a_table_can_have_degrees_times_and_other_units(times):
    rows = [(lon, lat, time, 50, 0) for time in times for lon in (4, 5) for lat in (59.5, 60.5)]
    table(rows, ["lon", "lat", "time", "u", "v"]).to_csv("f.csv", index=False)
    field = read("f.csv --dt 3600 --units u=cm/s")
    assert (field.times.tolist(), field.u.max()) == ([0, 2], 1800)
    assert field.bounds[0][1] == pytest.approx(111_195 / 2, rel=1e-5)


def test_a_window_of_two_netcdf_files_is_selected():
    coordinates = {
        "time": pd.date_range("2020-01-01", periods=4),
        "level": [200, 850],
        "lat": np.arange(90, -91, -10),
        "lon": np.arange(0, 360, 10),
    }
    zeros = xr.DataArray(np.zeros((4, 2, 19, 36)), coordinates)
    for name, values in (("uwnd", zeros.lon + zeros.level / 10), ("vwnd", zeros.lat)):
        (zeros + values).assign_attrs(units="m/s").to_dataset(name=name).to_netcdf(f"{name}.nc")
    window = "level=800 lat=10..30 lon=-10..20 time=2020-01-02..2020-01-03"
    field = read(f"uwnd.nc vwnd.nc --dt 1 --sel {window}")
    assert field.u[0, 0].tolist() == [435, 85, 95, 105]
    assert field.v[0, :, 0].tolist() == [10, 20, 30]
    assert field.times.tolist() == [0, 86400]
    for options, message in [
        ("uwnd.nc vwnd.nc --dt 1", "--sel level=200"),
        ("uwnd.nc --dt 1", "both files"),
        ("uwnd.nc vwnd.nc", "--dt must say"),
        ("uwnd.nc vwnd.nc --dt 1 --sel depth=0", "must name one of"),
        ("uwnd.nc vwnd.nc --dt 1 --sel lat=north", "VALUE or LOW..HIGH"),
        ("uwnd.nc vwnd.nc --dt 1 --sel lat=91..99", "leaves nothing"),
        ("uwnd.nc vwnd.nc --dt 1 --sel level=200 lon=0..360 lat=0..20", "too wide"),
    ]:
        with pytest.raises(ValueError, match=message):
            read(options)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([*ROWS, ROWS[2]], "Line 14 of f.csv repeats"),
        ([*ROWS, (None, 0, 1, 1)], "Line 14 of f.csv has no x"),
        (np.random.default_rng(0).random((30, 4)), "lie on no grid"),
    ],
)
def test_rows_that_make_no_grid_are_explained(rows, message):
    table(rows).to_csv("f.csv", index=False)
    with pytest.raises(ValueError, match=message):
        read("f.csv --dt 1")


def test_damaged_files_are_refused(tmp_path):
    np.savez("f.npz", u=np.ones((9, 9)), v=np.ones((9, 9)), bounds=((0, 1), (0, 1)))
    data = bytearray((tmp_path / "f.npz").read_bytes())
    data[400] ^= 1
    for name in ("f.npz", "f.nc"):
        (tmp_path / name).write_bytes(data)
    for options in ("f.npz", "f.nc --dt 1"):
        with pytest.raises(ValueError, match="damaged"):
            read(options)
