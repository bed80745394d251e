import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from deap_gpso.vectorfield import VectorField, simulate

DEGREE = 111_195  # metres


def ocean(lon=None, lat=None):
    lon = np.arange(3, 7.1, 0.5) if lon is None else np.asarray(lon, dtype=float)
    lat = np.arange(59, 61.1, 0.5) if lat is None else np.asarray(lat, dtype=float)
    u, v = np.random.default_rng(0).integers(-50, 50, (2, 3, len(lat), len(lon))) / 100
    u[:, 1, 2] = np.nan
    dims, speed = ("time", "lat", "lon"), {"units": "m/s"}
    time = pd.date_range("2020-01-01", periods=3, freq="6h")
    return xr.Dataset(
        {"uo": (dims, u, speed), "vo": (dims, v, speed)}, {"time": time, "lat": lat, "lon": lon}
    )


def read(dataset, **options):
    return VectorField.from_xarray(dataset, dt=3600, **options)


def test_degrees_become_metres_about_the_centre_and_speeds_become_steps():
    dataset = ocean()
    field = read(dataset)
    np.testing.assert_allclose(field.bounds, np.outer([2.25 / 2, 1.25], [-DEGREE, DEGREE]), 1e-5)
    np.testing.assert_allclose(field.u, 3600 * dataset.uo)
    assert field.times.tolist() == [0, 6, 12]
    np.testing.assert_allclose(field.from_coordinates([(7, 59)]), [(DEGREE, -DEGREE)], 1e-5)
    np.testing.assert_allclose(field.to_coordinates((DEGREE, -DEGREE)), (7, 59), 1e-5)
    assert field.on_land(field.from_coordinates([(4, 59.5), (4.5, 59.5)])).tolist() == [True, False]


def in_units(dataset, factor, units):
    return dataset.assign({n: (dataset[n] * factor).assign_attrs(units=units) for n in dataset})


def packed(dataset):
    def pack(part):
        attributes = {"units": "m s-1", "scale_factor": 0.01, "add_offset": 1.0, "_FillValue": -999}
        return ((part - 1) * 100).round().fillna(-999).astype("int16").assign_attrs(attributes)

    return dataset.assign(uo=pack(dataset.uo), vo=pack(dataset.vo))


def renamed(dataset):
    dataset = dataset.rename(uo="a", vo="b", lon="i", lat="j")
    names = {"a": "eastward_sea_water_velocity", "b": "northward_sea_water_velocity"}
    for name, standard in (names | {"i": "longitude", "j": "latitude"}).items():
        dataset[name].attrs["standard_name"] = standard
    return dataset


LAYOUTS = {
    "descending": lambda d: d.isel(lat=slice(None, None, -1), time=[2, 1, 0]),
    "shuffled": lambda d: d.isel(lon=[3, 0, 8, 1, 2, 7, 5, 4, 6]),
    "transposed": lambda d: d.assign(uo=d.uo.transpose("lon", "time", "lat")),
    "cm/s": lambda d: in_units(d, 100, "cm s**-1"),
    "knots": lambda d: in_units(d, 3600 / 1852, "knots"),
    "km/h": lambda d: in_units(d, 3.6, "kilometers per hour"),
    "packed": packed,
    "standard names": renamed,
    "short names": lambda d: d.rename(uo="water_u", vo="water_v"),
    "one depth": lambda d: d.expand_dims(depth=[0.5]),
    "numeric time": lambda d: d.assign_coords(time=("time", [3, 9, 15], {"units": "hours"})),
    "another calendar": lambda d: d.convert_calendar("noleap"),
    "across 0°": lambda d: d.assign_coords(lon=(d.lon - 5) % 360).sortby("lon"),
    "across 180°": lambda d: d.assign_coords(lon=(d.lon + 355) % 360 - 180),
    "plain dimensions": lambda d: d.swap_dims(lon="x", lat="y").assign_coords(x=np.arange(9)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_same_field_flies_alike_in_every_layout(layout):
    plain, other = (
        simulate(read(dataset), steps=14, paths=True).paths.positions
        for dataset in (ocean(), LAYOUTS[layout](ocean()))
    )
    np.testing.assert_allclose(other, plain, atol=1e-3)


def test_longitudes_come_back_on_the_datasets_side_of_its_seam():
    field = read(ocean(lon=[0, 1, 358, 359]))
    places = field.from_coordinates([(-1, 60), (359, 60), (1, 60)])
    np.testing.assert_allclose(field.to_coordinates(places)[:, 0], [359, 359, 1])


def projected(x, y, u, v, **attributes):
    speed = {"units": "m/s", **attributes}
    return xr.Dataset(
        {"u": (("y", "x"), u, speed), "v": (("y", "x"), v, speed)},
        {"x": ("x", x, {"units": "km"}), "y": ("y", y, {"units": "m"})},
    )


def test_uneven_spacing_keeps_values_and_land_where_they_are():
    x = np.array([0.0, 1, 2, 4, 7, 11, 12])
    u = np.tile(x / 10, (2, 1))
    u[1, 4] = np.nan
    field = VectorField.from_xarray(projected(x, [0, 900], u, 0 * u), dt=10)
    assert field.bounds == ((-500, 12_500), (-450, 1350))
    np.testing.assert_allclose(field.u[0], np.arange(13))
    points = [(km, 900) for km in (5.4, 5.6, 8.9, 9.6)]  # the cell of 7 runs from 5.5 to 9
    assert field.on_land(field.from_coordinates(points)).tolist() == [False, True, True, False]


def test_eastward_speeds_are_turned_onto_a_projected_grid():
    dataset = projected([0, 1, 2], [0, 1000], np.ones((2, 3)), np.zeros((2, 3)))
    dataset.u.attrs["standard_name"] = "eastward_wind"
    dataset.coords["lat"] = ("y", "x"), [[80, 80.01, 80.02]] * 2  # north lies along x
    field = VectorField.from_xarray(dataset, dt=1)
    np.testing.assert_allclose([field.u, field.v], [np.zeros((2, 3)), -np.ones((2, 3))], atol=1e-9)


@pytest.mark.parametrize(
    "dataset",
    [
        ocean(lon=np.arange(0, 360, 5), lat=np.arange(90, -91, -5)),
        ocean(lat=np.arange(40, 89)),
        ocean().expand_dims(depth=np.float32([0.494, 10])),
    ],
)
def test_a_wide_window_or_a_depth_axis_gets_a_selection_that_works(dataset):
    with pytest.raises(ValueError, match=r"dataset\.sel") as refusal:
        read(dataset)
    advice = re.search(r"dataset\.sel\((.*?)\) \(on", str(refusal.value))[1]
    ranges = re.findall(r"(\w+)=slice\((\S+), (\S+?)\)", advice)
    chosen = {name: slice(float(low), float(high)) for name, low, high in ranges}
    chosen = chosen or {"depth": float(advice.removeprefix("depth="))}
    assert read(dataset.sel(chosen)).u.ndim == 3


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        (in_units(ocean(), 1, "Pa/s"), r'dataset\["uo"\].attrs\["units"\] = "m/s"'),
        (ocean().rename(lon="x", lat="y"), r'x has no units.*\["units"\] = "m"'),
        (ocean().assign_coords(time=[0, 1, 2]), "time has no units"),
        (ocean().rename(uo="a", vo="b"), 'no pair.*u="NAME"'),
        (ocean().assign(u10=ocean().uo, v10=ocean().vo), "several pairs"),
        (ocean(lon=[1, 2, 2, 3]), "lon has a missing or repeated value"),
        (ocean().sel(lat=slice(61, 59)), "lat has no values"),
        (ocean().fillna(-999), "holds -999"),
        (ocean().drop_vars("lon"), "needs a one-dimensional coordinate"),
        (ocean().assign(vo=ocean().vo.rename(lat="lat_v")), "same points"),
    ],
)
def test_what_cannot_be_read_is_explained(dataset, message):
    with pytest.raises(ValueError, match=message):
        read(dataset)


def test_velocities_can_be_named_and_dt_is_checked():
    dataset = ocean()
    np.testing.assert_allclose(read(dataset, u="vo", v="uo").u, 3600 * dataset.vo)
    with pytest.raises(ValueError, match="dt must be the seconds"):
        VectorField.from_xarray(dataset, dt=0)


def test_labelled_arrays_are_not_taken_for_plain_ones():
    frame = ocean().isel(time=0, lat=slice(None, None, -1))
    with pytest.raises(TypeError, match="from_xarray"):
        VectorField(frame.uo, frame.vo)
