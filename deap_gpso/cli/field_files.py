"""The field that `--field` names: a standard one, or NetCDF files, a table or numpy arrays."""

import argparse
import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from deap_gpso.cli.options import given
from deap_gpso.extras import needs_extra
from deap_gpso.vectorfield import VectorField
from deap_gpso.vectorfield.field import NAMED_FIELDS
from deap_gpso.vectorfield.field.grid import MAX_VALUES, check_grid

TABLES = (".csv", ".tsv", ".txt", ".xlsx")
_DATASET_OPTIONS = ("dt", "u", "v", "sel", "units")
_COLUMNS = {
    "x": ("x", "lon", "longitude"),
    "y": ("y", "lat", "latitude"),
    "time": ("time", "t"),
}


def add_field_options(parser: argparse.ArgumentParser) -> None:
    """Add `--field` and the options that say how to read it."""
    add = parser.add_argument_group("the field").add_argument
    add(
        "--field",
        nargs="+",
        default=["tornado"],
        help=f"{', '.join(NAMED_FIELDS)}; a NetCDF file, or one for each component; a CSV file "
        "with the columns x, y, u and v; or a .npz file with the arrays u, v and bounds; "
        "default: tornado",
    )
    add("--dt", type=float, metavar="SECONDS", help="the length of a step, for NetCDF and CSV")
    add("--u", metavar="NAME", help="the velocity along x, if it is not found")
    add("--v", metavar="NAME", help="the velocity along y")
    pairs: dict[str, Any] = {"type": _assignment, "nargs": "+", "action": "extend"}
    add("--sel", metavar="NAME=VALUE", help="a part, such as depth=0 or lat=20..50", **pairs)
    add("--units", metavar="NAME=UNIT", help="units that the file lacks, such as u=cm/s", **pairs)
    add(
        "--push",
        choices=("drift", "cells"),
        help="default: cells (the paper's sum) for the named fields, and drift for files",
    )


def _assignment(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not (name and value):
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, got {text!r}")
    return name, value


def read_field(args: argparse.Namespace) -> VectorField:
    """Return the field that the options describe."""
    name, *others = args.field
    if name in NAMED_FIELDS and not others:
        _refuse_dataset_options(args)
        return VectorField.named(name, **given(args, "push"))
    paths = [Path(name) for name in args.field]
    for path in paths:
        if not path.is_file():
            raise ValueError(
                f"Expected --field to be {', '.join(NAMED_FIELDS)} or a NetCDF, CSV or .npz file, "
                f"got {str(path)!r}, which is no file."
            )
    suffix = "" if others else paths[0].suffix.lower()
    if suffix == ".npz":
        _refuse_dataset_options(args)
        return VectorField(**_read_arrays(paths[0]), **given(args, "push"))
    if args.dt is None:
        raise ValueError(
            f"{name} holds speeds, so --dt must say how many seconds a step lasts, as in --dt 3600."
        )
    with ExitStack() as files:
        dataset = _read_rows(paths[0], args) if suffix in TABLES else _open_netcdf(paths, files)
        for name, unit in args.units or ():
            _variable(dataset, name, "--units").attrs["units"] = unit
        for name, value in args.sel or ():
            dataset = _select(dataset, name, value)
        with _damage_reported(name=" or ".join(args.field), kinds=(RuntimeError,)):
            return VectorField.from_xarray(dataset, **given(args, "dt", "u", "v", "push"))


def _refuse_dataset_options(args: argparse.Namespace) -> None:
    for name in given(args, *_DATASET_OPTIONS):
        raise ValueError(
            f"--{name} applies to NetCDF and CSV files, not to {args.field[0]}, whose values are "
            "already distances a step. Drop it."
        )


@contextmanager
def _damage_reported(name: object, kinds: tuple[type[Exception], ...]) -> Iterator[None]:
    try:
        yield
    except kinds as error:
        raise ValueError(f"{name} is damaged, or of another format: {error}") from error


def _read_arrays(path: Path) -> dict[str, Any]:
    damage = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, MemoryError)
    with _damage_reported(path, damage), zipfile.ZipFile(path) as archive:
        sizes = {item.filename.removesuffix(".npy"): item.file_size for item in archive.filelist}
    if missing := [name for name in ("u", "v", "bounds") if name not in sizes]:
        raise ValueError(
            f"{path} has no array named {' or '.join(missing)}. Write one with "
            "numpy.savez(file, u=u, v=v, bounds=((xmin, xmax), (ymin, ymax)))."
        )
    names = sizes.keys() & {"u", "v", "bounds", "times"}
    if any(sizes[name] > 8 * MAX_VALUES + 1024 for name in names):  # 1 kB is for the header
        raise ValueError(f"An array in {path} is past the limit of {MAX_VALUES:,} cells.")
    with _damage_reported(path, damage), np.load(path) as arrays:
        return {name: arrays[name] for name in names}


def _open_netcdf(paths: list[Path], files: ExitStack) -> Any:
    with needs_extra("Reading NetCDF"):
        import netCDF4  # noqa: F401
        import xarray as xr

    parts = []
    for path in paths:
        with _damage_reported(f"{path}, read as NetCDF,", (OSError,)):
            parts.append(files.enter_context(xr.open_dataset(path, engine="netcdf4")))
    try:
        return xr.merge(parts, compat="override", join="exact")
    except ValueError as error:
        raise ValueError(f"The files must have the same coordinates, but: {error}") from error


def _read_rows(path: Path, args: argparse.Namespace) -> Any:
    """Put a table's rows on a grid. A cell that is empty, or has no row, is land."""
    with needs_extra("Reading a table"):
        import xarray as xr

        from deap_gpso.tables import numbers_in, read_table

    table = read_table(path)
    present = {name.lower(): name for name in table.columns}
    names = {
        role: next((present[name] for name in usual if name in present), role)
        for role, usual in _COLUMNS.items()
    }
    dims = [names[role] for role in ("time", "y", "x") if role != "time" or names[role] in table]
    coordinates, places = {}, []
    for dim in dims:
        is_date = dim == names["time"] and table[dim].dtype.kind != "f"
        values = _dates(table[dim]) if is_date else numbers_in(table, dim)
        if len(lines := table.index[~np.isfinite(values)]):
            raise ValueError(f"Line {lines[0]} of {path} has no {dim}, or not a finite one.")
        distinct, place = np.unique(values, return_inverse=True)
        unit = "s" if dim == names["time"] else "m" if dim.lower() in "xy" else "degrees"
        coordinates[dim] = (dim, distinct, {} if is_date else {"units": unit})
        places.append(place)
    shape = [len(distinct) for _, distinct, _ in coordinates.values()]
    if len(table) < 1.5 * max(shape[-2:]):
        raise ValueError(
            f"The {len(table):,} rows of {path} lie on no grid: they have {shape[-1]:,} different "
            f"{dims[-1]} and {shape[-2]:,} different {dims[-2]}. Interpolate them to one first."
        )
    check_grid(shape)
    cells = np.ravel_multi_index(places, shape)
    repeated = np.setdiff1d(np.arange(len(cells)), np.unique(cells, return_index=True)[1])
    if repeated.size:
        raise ValueError(
            f"Line {table.index[repeated[0]]} of {path} repeats the {' and '.join(dims)} of an "
            "earlier one. Keep one row for each point."
        )
    dataset = xr.Dataset(coords=coordinates)
    for name in (args.u or "u", args.v or "v"):
        values = np.full(shape, np.nan)
        values.flat[cells] = numbers_in(table, name)
        dataset[name] = (dims, values, {"units": "m/s"})
    if len(table) < math.prod(shape):  # land has no rows, so whole lines of the grid may be absent
        filled = {dim: _with_absent_lines(dataset[dim].values) for dim in dims[-2:]}
        check_grid([*shape[:-2], *map(len, filled.values())])
        dataset = dataset.reindex(filled)
    return dataset


def _with_absent_lines(values: Any) -> Any:
    """Fill the gaps in a coordinate, if all are small multiples of the least."""
    if len(values) < 2:
        return values
    places = (values - values[0]) / np.diff(values).min()
    whole = places.round()
    if np.abs(places - whole).max() > 0.05 or whole[-1] > 4 * len(values):
        return values
    return np.interp(np.arange(whole[-1] + 1), whole, values)


def _dates(column: Any) -> Any:
    import pandas as pd

    dates = pd.to_datetime(column, format="ISO8601", utc=True, errors="coerce")
    if dates.isna().any():
        line = dates.isna().idxmax()
        raise ValueError(
            f"Expected {column.name} to be seconds, or dates such as 2016-02-01 12:00, but line "
            f"{line} has {column[line]!r:.40}."
        )
    return dates.dt.tz_localize(None).to_numpy()


def _variable(dataset: Any, name: str, option: str) -> Any:
    known = [*dataset.dims, *(key for key in dataset.variables if key not in dataset.dims)]
    if name not in known:
        raise ValueError(f"{option} must name one of {', '.join(known)}, got {name!r}.")
    return dataset[name]


def _select(dataset: Any, name: str, text: str) -> Any:
    """Keep the range LOW..HIGH of a coordinate, or else its value that is nearest."""
    from deap_gpso.vectorfield.field.dataset import is_longitude

    coordinate, (low, is_range, high) = _variable(dataset, name, "--sel"), text.partition("..")
    if coordinate.ndim != 1:
        raise ValueError(f"--sel needs a coordinate with one dimension, but {name} has not.")
    try:
        if coordinate.dtype.kind not in "iuf":
            part = dataset.sortby(name).sel({name: slice(low, high or low)})
        elif not is_range:
            part = dataset.isel(
                {coordinate.dims[0]: [abs(coordinate.values - float(low)).argmin().item()]}
            )
        elif is_longitude(coordinate):
            width = float(high) - float(low)
            inside = (coordinate.values - float(low)) % 360 <= (width + 360 if width < 0 else width)
            part = dataset.isel({coordinate.dims[0]: inside})
        else:
            first, last = sorted((float(low), float(high)))
            inside = (first <= coordinate.values) & (coordinate.values <= last)
            part = dataset.isel({coordinate.dims[0]: inside})
    except (ValueError, TypeError, KeyError) as error:
        raise ValueError(f"Expected --sel {name}=VALUE or LOW..HIGH, got {text!r}.") from error
    if not part[name].size:
        raise ValueError(
            f"--sel {name}={text} leaves nothing, since {name} runs from {coordinate.values[0]} "
            f"to {coordinate.values[-1]}."
        )
    return part
