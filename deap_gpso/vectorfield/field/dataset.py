"""An xarray dataset of velocities as an even grid of metres a step."""

import math
import re
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from deap_gpso.extras import needs_extra
from deap_gpso.vectorfield.arrays import Array, Bounds
from deap_gpso.vectorfield.field import units
from deap_gpso.vectorfield.field.grid import MAX_VALUES, Axis, check_grid, evenly_spaced

with needs_extra("Reading a dataset"):
    import xarray as xr

METRES_PER_DEGREE = 6_371_000 * math.pi / 180
MAX_STRETCH = 0.3  # by which a degree of longitude may differ from that at the window's centre
MAX_LONGITUDES = 90.0
MAX_SPEED = 900.0  # m/s; anything faster is a filler, such as −999

# Each pattern matches the standard name or the name of a u, and its v has the other words.
_STANDARD_U = re.compile(r"(\w+_)?((eastward|x)_(sea_water_velocity|wind)|sea_water_x_velocity)")
_SHORT_U = re.compile(
    r"u(o|a|as|wnd|grd|vel|cur|curr|gos|total|\d+m?|_?wind|_?current|_eastward)?"
    r"|(water|wind|current)_u|eastward_\w+|x_wind\w*"
)
_V_WORDS = {"eastward": "northward", "x": "y"}
_ROLES = {
    "X": re.compile(
        r"x|(nav_|grid_|r)?lon(gitude)?|easting|projection_x_coordinate|degrees?_?e(ast)?"
    ),
    "Y": re.compile(
        r"y|(nav_|grid_|r)?lat(itude)?|northing|projection_y_coordinate|degrees?_?n(orth)?"
    ),
    "T": re.compile(r"t|(\w+_)?time|\w+ since .+"),
}


class Grid(NamedTuple):
    """What a `VectorField` is made from."""

    u: Array
    v: Array
    bounds: Bounds
    times: Array | None
    axes: tuple[Axis, Axis]


def read_dataset(dataset: Any, dt: float, u_name: str | None, v_name: str | None) -> Grid:
    """Read the velocities, after checking all that their coordinates can show."""
    if not isinstance(dataset, xr.Dataset):
        raise TypeError(
            f"Expected an xarray.Dataset, got {type(dataset).__name__}. Open a file with "
            'xarray.open_dataset(path), or join two arrays with xarray.Dataset({"u": u, "v": v}).'
        )
    if isinstance(dt, np.timedelta64) or not (isinstance(dt, Real) and 0 < float(dt) < 1e10):
        raise ValueError(f"dt must be the seconds of a step, above 0 and below 1e10, got {dt!r}.")
    dataset = xr.decode_cf(dataset, decode_times=False, decode_timedelta=False)
    u, v = (dataset[name] for name in _velocity_names(dataset, u_name, v_name))
    u, v = (part.squeeze([dim for dim in part.dims if part.sizes[dim] == 1]) for part in (u, v))
    if set(u.dims) != set(v.dims):
        raise ValueError(
            f"{u.name} lies on {u.dims} and {v.name} on {v.dims}. Bring them to the same points "
            "first, as with dataset.interp."
        )
    x, y, time = _coordinates(u)
    axes = _axes(x, y)
    places = [axes[0].to_field(_numbers(x)), axes[1].to_field(_numbers(y))]
    dims, places = [y.dims[0], x.dims[0]], places[::-1]
    if time is not None:
        dims, places = [time.dims[0], *dims], [_seconds(time) / dt, *places]
    check_grid([u.sizes[dim] for dim in dims])
    orders = np.ix_(*map(_rising_order, dims, places))
    places = [np.sort(values) for values in places]

    def arranged(variable: Any) -> Array:
        return np.asarray(variable.transpose(*dims).values, dtype=float)[orders]

    speeds = np.array([_metres_per_second(part, arranged(part)) for part in (u, v)])
    latitudes = [c for c in u.coords.values() if set(c.dims) == set(dims[-2:]) and _role(c) == "Y"]
    if "eastward" in f"{u.name} {u.attrs.get('standard_name')}" and latitudes:
        speeds = _along_grid(speeds, arranged(latitudes[0].broadcast_like(u)), *places[-2:])
    growth = math.sqrt(MAX_VALUES / u.size)
    speeds, y_bounds = evenly_spaced(speeds, places[-2], -2, growth)
    speeds, x_bounds = evenly_spaced(speeds, places[-1], -1, growth)
    times = None if time is None else places[0] - places[0][0]
    return Grid(speeds[0] * dt, speeds[1] * dt, (x_bounds, y_bounds), times, axes)


def _velocity_names(dataset: Any, u: str | None, v: str | None) -> tuple[str, str]:
    known = ", ".join(map(str, dataset.data_vars))
    if u is None and v is None:
        standard = {name: str(dataset[name].attrs.get("standard_name")) for name in dataset}
        short = {name: str(name).lower() for name in dataset}
        pairs = _pairs(standard, _STANDARD_U) or _pairs(short, _SHORT_U)
        if len(pairs) == 1:
            return pairs[0]
        u, v = pairs[0] if pairs else ("NAME", "NAME")
        raise ValueError(
            f"Found {'several pairs' if pairs else 'no pair'} of velocities among {known}. Name "
            f'them with u="{u}", v="{v}" (on the command line, --u {u} --v {v}). If each has its '
            "own file, join them with xarray.merge (or give --field both files)."
        )
    if u is None or v is None or u not in dataset or v not in dataset:
        raise ValueError(f"u and v must each name one of {known}, got {u!r} and {v!r}.")
    return u, v


def _pairs(labels: dict[str, str], pattern: re.Pattern[str]) -> list[tuple[str, str]]:
    def partner(label: str) -> str:
        words = "_".join(_V_WORDS.get(word, word) for word in label.split("_"))
        return re.sub(r"^u|(?<=_)u$", "v", words)

    us = [name for name, label in labels.items() if pattern.fullmatch(label)]
    return [(u, v) for u in us for v, label in labels.items() if label == partner(labels[u])]


def _role(coordinate: Any) -> str | None:
    if coordinate.dtype.kind in "mM":
        return "T"
    attributes = [coordinate.attrs.get(key) for key in ("axis", "standard_name", "units")]
    for clue in (*attributes, coordinate.name):
        for role, pattern in _ROLES.items():
            if pattern.fullmatch(str(clue).lower()):
                return role
    return None


def _coordinates(u: Any) -> tuple[Any, Any, Any]:
    """The coordinates along x, y and time, of which the last may be None."""
    found: dict[str | None, Any] = {}
    for name in sorted(u.coords, key=lambda name: name not in u.dims):
        # A bare index, such as x = 0, 1, 2, yields to a longitude along the same dimension.
        role = _role(u[name]) if u[name].ndim == 1 else None
        if role and (role not in found or (role != "T" and "units" not in found[role].attrs)):
            found[role] = u[name]
    if not {"X", "Y"} <= found.keys() or found["X"].dims == found["Y"].dims:
        raise ValueError(
            f"{u.name} needs a one-dimensional coordinate with two or more values along each of x "
            f"and y, but has the sizes {dict(u.sizes)} and the coordinates {list(u.coords)}. Mark "
            'each, as in dataset["NAME"].attrs["axis"] = "X". Regrid a curvilinear grid first. If '
            "a slice left nothing, write it in the coordinate's own direction."
        )
    for dim in u.dims:
        if not u.sizes[dim]:
            raise ValueError(
                f"{dim} has no values. Write its slice in the coordinate's own direction, which "
                "for a latitude is often from north to south."
            )
    used = {coordinate.dims[0] for coordinate in found.values()}
    for dim in (dim for dim in u.dims if dim not in used):
        first = u[dim].values[0]
        shown = repr(str(first)) if first.dtype.kind not in "iuf" else str(first)
        raise ValueError(
            f"{u.name} also varies along {dim}, but a field has only x, y and time. Choose one "
            f"with dataset.sel({dim}={shown}) (on the command line, --sel {dim}={first})."
        )
    return found["X"], found["Y"], found.get("T")


def _numbers(coordinate: Any) -> Array:
    return np.asarray(coordinate.values, dtype=float)


def _rising_order(dim: str, places: Array) -> Any:
    order = np.argsort(places)
    if not (np.isfinite(places).all() and (np.diff(places[order]) > 0).all()):
        raise ValueError(
            f"{dim} has a missing or repeated value. Drop it, as with "
            f'dataset.drop_duplicates("{dim}").'
        )
    return order


def _unknown_units(variable: Any, example: str) -> ValueError:
    name, given = variable.name, variable.attrs.get("units")
    return ValueError(
        f"{name} has {f'the unknown units {given!r}' if given else 'no units'}. State them, as in "
        f'dataset["{name}"].attrs["units"] = "{example}" (on the command line, '
        f"--units {name}={example})."
    )


def in_degrees(coordinate: Any) -> bool:
    """Tell whether a coordinate is a longitude or a latitude."""
    name = f"{coordinate.attrs.get('standard_name', '')} {coordinate.name}".lower()
    given = str(coordinate.attrs.get("units", "")).lower()
    return given.startswith("deg") if given else bool(re.search("lon|lat", name))


def is_longitude(coordinate: Any) -> bool:
    """Tell whether a coordinate repeats every 360."""
    return _role(coordinate) == "X" and in_degrees(coordinate)


def _axes(x: Any, y: Any) -> tuple[Axis, Axis]:
    if in_degrees(x) and in_degrees(y):
        return _degree_axes(x, y)

    def axis(coordinate: Any) -> Axis:
        given = str(coordinate.attrs.get("units", ""))
        if (scale := units.metres(given)) is None:
            raise _unknown_units(coordinate, "m")
        return Axis(str(coordinate.name), given, scale=scale)

    return axis(x), axis(y)


def _degree_axes(x: Any, y: Any) -> tuple[Axis, Axis]:
    """The equirectangular projection about the window's centre."""
    longitudes, latitudes = np.sort(_numbers(x)), _numbers(y)
    # The window is what the widest gap leaves of the circle; it may cross the dataset's seam.
    gaps = np.diff(longitudes, prepend=longitudes[-1] - 360)
    width, crosses = 360 - gaps.max(), gaps.argmax() > 0
    east = longitudes[gaps.argmax()] + width / 2
    south, north = latitudes.min(), latitudes.max()
    if width > MAX_LONGITUDES or _stretch(south, north) > MAX_STRETCH:
        raise _too_wide(x, y, width)
    east -= 360 if crosses and longitudes[0] >= 0 else 0  # so that a picture runs through 0
    middle = (south + north) / 2
    seam = (-180.0 if longitudes[0] < 0 else 0.0) if crosses else east - 180
    scale = METRES_PER_DEGREE * math.cos(math.radians(middle))
    return (
        Axis(str(x.name), "degrees east", float(east), scale, float(seam)),
        Axis(str(y.name), "degrees north", float(middle), METRES_PER_DEGREE),
    )


def _stretch(south: float, north: float) -> float:
    cosines = np.cos(np.radians([south, north, (south + north) / 2]))
    return float(np.abs(cosines[:2] / cosines[2] - 1).max())


def _too_wide(x: Any, y: Any, width: float) -> ValueError:
    latitudes = _numbers(y)
    east, middle, half = np.median(_numbers(x)), np.median(latitudes), 16.0
    while half > 0.01 and _stretch(middle - half, middle + half) > MAX_STRETCH:
        half /= 2
    window = ((x, east - 20, east + 20), (y, middle - half, middle + half))
    slices = ", ".join(
        f"{c.name}=slice({low:g}, {high:g})"
        if c[0] < c[-1]
        else f"{c.name}=slice({high:g}, {low:g})"
        for c, low, high in window
    )
    options = " ".join(f"--sel {c.name}={low:g}..{high:g}" for c, low, high in window)
    return ValueError(
        f"The window spans {width:g}° of longitude and the latitudes {latitudes.min():g} to "
        f"{latitudes.max():g}, which is too wide to treat as flat. It may span {MAX_LONGITUDES:g}° "
        f"of longitude, whose degrees may differ by {MAX_STRETCH:.0%} from those at its centre. "
        f"Choose a part, as in dataset.sel({slices}) (on the command line, {options})."
    )


def _seconds(time: Any) -> Array:
    elapsed = time.values - time.values.min()
    if elapsed.dtype.kind in "mO":  # numpy's dates, or those of another calendar
        return np.asarray(elapsed.astype("timedelta64[us]") / np.timedelta64(1, "s"))
    if (scale := units.seconds(str(time.attrs.get("units", "")))) is None:
        raise _unknown_units(time, "hours")
    return np.asarray(elapsed * scale, dtype=float)


def _metres_per_second(variable: Any, values: Array) -> Array:
    if (scale := units.metres_per_second(str(variable.attrs.get("units", "")))) is None:
        raise _unknown_units(variable, "m/s")
    wild = values[np.abs(values) * scale > MAX_SPEED]
    if wild.size:
        raise ValueError(
            f"{variable.name} holds {wild[0]:g}, which is over {MAX_SPEED:g} m/s. If that marks "
            f'land, make it NaN or empty, as with dataset.where(abs(dataset["{variable.name}"]) < '
            f"{MAX_SPEED / scale:g})."
        )
    return values * scale


def _along_grid(speeds: Array, latitudes: Array, ys: Array, xs: Array) -> Array:
    """Turn eastward and northward speeds to the axes of a projected grid."""
    north_y, north_x = np.gradient(latitudes, ys, xs, axis=(-2, -1))
    turned = (speeds[0] + 1j * speeds[1]) * np.exp(-1j * np.arctan2(north_x, north_y))
    return np.array([turned.real, turned.imag])
