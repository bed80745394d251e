"""What the coordinates of a dataset mean: which is which, and where and when its points lie."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyproj
import xarray as xr
from cf_xarray.criteria import coordinate_criteria
from scipy.interpolate import make_interp_spline

from deap_gpso.vectorfield.arrays import Array
from deap_gpso.vectorfield.field.reading import units

# Many files have no attributes at all, and then names must do.
_NAMES = {
    "longitude": re.compile(r"(nav_|x)?lon(g|gitude)?(_\w+)?"),
    "latitude": re.compile(r"(nav_|x)?lat(itude)?(_\w+)?"),
    "X": re.compile(r"x[cg]?|easting|(grid_|r)lon(gitude)?|xi_\w+|west_east(_stag)?"),
    "Y": re.compile(r"y[cg]?|northing|(grid_|r)lat(itude)?|eta_\w+|south_north(_stag)?"),
    "time": re.compile(r"t|(\w+_|x)?time(step|_\w+|\d)?"),
}
_STAGGERED = re.compile(r"_(rho|u|v|psi|stag)$")
# How far a point of a C grid lies from the cell centre with its index, in ROMS and in WRF.
_SHIFTS = {"xi_u": 0.5, "eta_v": 0.5, "west_east_stag": -0.5, "south_north_stag": -0.5}


class Place(NamedTuple):
    """The horizontal coordinates of a variable. At least one of the two pairs is known."""

    dims: tuple[str, str]  # along y and x
    x: Any  # with one dimension, like y, or None
    y: Any
    longitude: Any  # with two dimensions, or three if the grid moves, like latitude; or None
    latitude: Any


def role(variable: Any) -> str | None:
    """Tell whether a variable is a longitude, a latitude, X, Y or a time."""
    attributes = variable.attrs
    if variable.dtype.kind in "mM" or " since " in str(variable.encoding.get("units", "")):
        return "time"
    # A rotated pole's longitude is an X, whatever else it says.
    for keys in (("standard_name",), ("units", "_CoordinateAxisType", "long_name")):
        for name in _NAMES:
            criteria = coordinate_criteria[name]
            if any(str(attributes.get(key)) in criteria.get(key, ()) for key in keys):
                return name
    if " since " in str(attributes.get("units")):
        return "time"
    named = (name for name, usual in _NAMES.items() if usual.fullmatch(str(variable.name).lower()))
    return next(named, {"X": "X", "Y": "Y", "T": "time"}.get(str(attributes.get("axis"))))


def in_degrees(coordinate: Any) -> bool:
    """Tell whether a coordinate is an angle."""
    name = f"{coordinate.attrs.get('standard_name', '')} {coordinate.name}".lower()
    given = str(coordinate.attrs.get("units", "")).lower()
    return given.startswith("deg") if given else bool(re.search("lon|lat", name))


def is_longitude(coordinate: Any) -> bool:
    """Tell whether a coordinate repeats every 360."""
    return role(coordinate) in ("X", "longitude") and in_degrees(coordinate)


def stem(dim: Any) -> str:
    """The name that the dimensions along one axis of a staggered grid share."""
    return _STAGGERED.sub("", str(dim))


def unknown_units(variable: Any, example: str) -> ValueError:
    """The error for a variable whose units are missing or unknown."""
    name, given = variable.name, variable.attrs.get("units")
    return ValueError(
        f"{name} has {f'the unknown units {given!r}' if given else 'no units'}. State them, as in "
        f'dataset["{name}"].attrs["units"] = "{example}" (on the command line, '
        f"--units {name}={example})."
    )


def decoded(dataset: Any) -> Any:
    """Unpack a dataset, turn its times into dates, and make coordinates of all that are such."""
    if not isinstance(dataset, xr.Dataset):
        raise TypeError(
            f"Expected an xarray.Dataset, got {type(dataset).__name__}. Open a file with "
            'xarray.open_dataset(path), or join two arrays with xarray.Dataset({"u": u, "v": v}).'
        )
    dataset = xr.decode_cf(dataset, decode_times=False, decode_timedelta=False)
    if "Times" in dataset and "XTIME" not in dataset.variables:  # WRF's dates are text
        text = np.char.replace(dataset["Times"].values.astype(str), "_", "T")
        dataset = dataset.assign_coords(XTIME=(dataset["Times"].dims, text.astype("M8[ns]")))
    for name, variable in list(dataset.variables.items()):
        kind = role(dataset[name])
        if kind in ("longitude", "latitude") and in_degrees(dataset[name]):
            dataset = dataset.set_coords(name)
        elif kind == "time" and variable.ndim < 2 and (name in dataset.coords or name == "time"):
            with suppress(ValueError):  # such as "hours since analysis", which stay numbers
                variable = xr.decode_cf(xr.Dataset({"dates": variable}))["dates"].variable
            dataset = dataset.assign_coords({name: variable})
    return dataset


def time_of(variable: Any) -> Any:
    """The coordinate that says when a variable's values hold, or None."""

    def rank(time: Any) -> tuple[bool, ...]:
        standard = time.attrs.get("standard_name")
        is_reference = "ref" in f"{standard} {time.name}"
        return time.size < 2, standard != "time", is_reference, time.name not in variable.dims

    times = [each for each in variable.coords.values() if each.ndim < 2 and role(each) == "time"]
    return min(times, key=rank, default=None)


def elapsed_seconds(times: Any, start: Any) -> Array:
    """The seconds from the value `start` to each value of a coordinate of times."""
    elapsed = np.asarray(times.values - start)
    if elapsed.dtype.kind in "mO":  # numpy's dates, or those of another calendar
        return np.asarray(elapsed.astype("timedelta64[us]") / np.timedelta64(1, "s"))
    if (scale := units.seconds(str(times.attrs.get("units", "")))) is None:
        raise unknown_units(times, "hours")
    return np.asarray(elapsed * scale, dtype=float)


def place_of(variable: Any) -> Place:
    """Find a variable's horizontal coordinates."""
    listed = str(variable.encoding.get("coordinates", "")).split()

    def find(*roles: str, flat: bool) -> Any:
        found = [
            each
            for each in variable.coords.values()
            if role(each) in roles and each.ndim and (each.ndim == 1) == flat
        ]
        # A bare index, such as x = 0, 1, 2, yields to a longitude along the same dimension.
        return min(found, key=lambda c: (not _has_units(c), c.name not in listed), default=None)

    x, y = find("X", "longitude", flat=True), find("Y", "latitude", flat=True)
    longitude, latitude = find("longitude", flat=False), find("latitude", flat=False)
    if x is not None and y is not None and x.dims != y.dims and min(x.size, y.size) > 1:
        return Place((y.dims[0], x.dims[0]), x, y, longitude, latitude)
    if longitude is not None and latitude is not None and min(latitude.shape[-2:]) > 1:
        rows, columns = latitude.dims[-2:]
        dims = (columns, rows) if role(variable[rows]) == "X" else (rows, columns)
        return Place(dims, None, None, longitude, latitude)
    raise ValueError(
        f"{variable.name} needs two or more points along each of x and y, with a coordinate for "
        f"each or a longitude and a latitude for each point. It has the sizes "
        f"{dict(variable.sizes)} and the coordinates {list(variable.coords)}. Mark a coordinate "
        'that is not recognised, as in dataset["NAME"].attrs["axis"] = "X".'
    )


def _has_units(coordinate: Any) -> bool:
    return in_degrees(coordinate) or bool(units.metres(str(coordinate.attrs.get("units", ""))))


def located(dataset: Any, name: str) -> Any:
    """A variable with a longitude and a latitude for each point, if its dataset implies them."""
    variable = dataset[name]
    own = [each for each in variable.coords.values() if each.ndim > 1 and role(each) == "latitude"]
    if any(each.min() < each.max() for each in own):
        return variable
    pair = _from_cell_centres(dataset, variable) or _from_grid_mapping(dataset, variable)
    if not pair:
        return variable
    roles = "longitude", "latitude"
    blank = [key for key, each in variable.coords.items() if each.ndim > 1 and role(each) in roles]
    named = {
        f"{kind}_of_{name}": values.assign_attrs(standard_name=kind)
        for kind, values in zip(roles, pair, strict=True)
    }
    return variable.drop_vars(blank).assign_coords(named)


def on_points_of(variable: Any, centred: Any) -> Any:
    """Interpolate values at the cell centres of a C grid to a variable's points, if they fit."""
    dims = {stem(dim): dim for dim in variable.dims}
    if any(stem(dim) not in dims or dim != stem(dim) != dim[:-4] for dim in centred.dims):
        return None
    values = np.asarray(centred.values, dtype=float)
    for axis, dim in enumerate(centred.dims):
        own, size = dims[stem(dim)], centred.sizes[dim]
        shift = _SHIFTS.get(own, 0.0) if own != dim else 0.0
        if variable.sizes[own] not in (size, size - 2 * shift):
            raise ValueError(
                f"{own} has {variable.sizes[own]} points, which do not fit the {size} of {dim}. "
                "Cut all dimensions of a staggered grid alike."
            )
        if shift:
            line = make_interp_spline(np.arange(size), values, k=1, axis=axis, check_finite=False)
            values = line(np.arange(variable.sizes[own]) + shift)
    return xr.DataArray(values, dims=[dims[stem(dim)] for dim in centred.dims])


def _from_cell_centres(dataset: Any, variable: Any) -> tuple[Any, Any] | None:
    found = {}
    for each in dataset.coords.values():
        if each.ndim > 1 and role(each) in ("longitude", "latitude"):
            first = each.values.flat[0]
            unwrapped = each.copy(data=first + (each.values - first + 180) % 360 - 180)
            if (values := on_points_of(variable, unwrapped)) is not None:
                found[role(each)] = values
    return (found["longitude"], found["latitude"]) if len(found) == 2 else None


def _from_grid_mapping(dataset: Any, variable: Any) -> tuple[Any, Any] | None:
    mapping = (variable.attrs | variable.encoding).get("grid_mapping", "").partition(":")[0]
    if mapping not in dataset.variables:
        return None
    place = place_of(variable)
    if place.x is None or "east" in str(place.x.attrs.get("units")):
        return None
    try:
        system = pyproj.CRS.from_cf(dataset[mapping].attrs)
    except (pyproj.exceptions.CRSError, KeyError) as error:
        if not re.search("(east|north)ward", f"{variable.name} {variable.attrs}".lower()):
            return None  # nothing has to be turned
        raise ValueError(f"Cannot tell north from the grid mapping {mapping}: {error}") from error
    if system.source_crs is None or not _has_units(place.x):
        return None
    scale = units.metres(str(place.x.attrs.get("units", "")))
    scale = scale / system.axis_info[0].unit_conversion_factor if scale else 1.0
    to_globe = pyproj.Transformer.from_crs(system, system.source_crs, always_xy=True)
    longitude, latitude = to_globe.transform(*np.meshgrid(scale * place.x, scale * place.y))
    return xr.DataArray(longitude, dims=place.dims), xr.DataArray(latitude, dims=place.dims)
