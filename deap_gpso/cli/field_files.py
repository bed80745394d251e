"""The field that `--field` names: a standard one, or NetCDF files, a table or numpy arrays."""

import argparse
import math
import re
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
_DATASET_OPTIONS = ("dt", "u", "v", "eastward", "sel", "units")
_COLUMNS = {
    "x": ("x", "lon", "longitude"),
    "y": ("y", "lat", "latitude"),
    "time": ("time", "datetime", "date"),
    "level": ("depth", "level", "altitude", "z"),
    "t": ("t",),
}
_UNIT_IN_NAME = re.compile(r"(.+?) ?[(\[](.+)[)\]]")


def add_field_options(parser: argparse.ArgumentParser) -> None:
    """Add `--field` and the options that say how to read it."""
    add = parser.add_argument_group("the field").add_argument
    add(
        "--field",
        nargs="+",
        default=["tornado"],
        help=f"{', '.join(NAMED_FIELDS)}; NetCDF files, with one or both components and some "
        "frames in each; a CSV file "
        "with the columns x, y, u and v; or a .npz file with the arrays u, v and bounds; "
        "default: tornado",
    )
    add("--dt", type=float, metavar="SECONDS", help="the length of a step, for NetCDF and CSV")
    add("--u", metavar="NAME", help="the velocity along x, if it is not found")
    add("--v", metavar="NAME", help="the velocity along y")
    add(
        "--eastward",
        action=argparse.BooleanOptionalAction,
        help="u points east, or else along the grid; by default its attributes say",
    )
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
    if not others and paths[0].suffix.lower() == ".npz":
        _refuse_dataset_options(args)
        return VectorField(**_read_arrays(paths[0]), **given(args, "push"))
    if args.dt is None:
        raise ValueError(
            f"{name} holds speeds, so --dt must say how many seconds a step lasts, as in --dt 3600."
        )
    from deap_gpso.vectorfield.field.reading import decoded, select

    with ExitStack() as files:
        datasets = [
            _read_rows(path, args) if path.suffix.lower() in TABLES else _open_netcdf(path, files)
            for path in paths
        ]
        for name, unit in args.units or ():
            _set_units(datasets, name, unit)
        with _damage_reported(name=" or ".join(args.field), kinds=(RuntimeError,)):
            datasets = list(map(decoded, datasets))
            for name, value in args.sel or ():
                datasets = select(datasets, name, value)
            options = given(args, "dt", "u", "v", "eastward", "push")
            return VectorField.from_xarray(datasets, **options)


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


def _open_netcdf(path: Path, files: ExitStack) -> Any:
    import xarray as xr

    with _damage_reported(f"{path}, read as NetCDF,", (OSError,)):
        options: dict[str, Any] = {"decode_times": False, "decode_timedelta": False}
        return files.enter_context(xr.open_dataset(path, engine="netcdf4", **options))


def _set_units(datasets: list[Any], name: str, unit: str) -> None:
    known = dict.fromkeys(key for dataset in datasets for key in dataset.variables)
    if name not in known:
        raise ValueError(f"--units must name one of {', '.join(known)}, got {name!r}.")
    for dataset in (dataset for dataset in datasets if name in dataset.variables):
        dataset[name].attrs["units"] = unit


def _without_units(table: Any) -> tuple[Any, dict[str, str]]:
    """Take units out of a table's names, or out of its first row, where ERDDAP writes them."""
    from deap_gpso.tables.numbers import with_numbers
    from deap_gpso.vectorfield.field.reading.units import metres_per_second

    split = {name: found for name in table if (found := _UNIT_IN_NAME.fullmatch(name))}
    bare = [split[name][1] if name in split else name for name in table]
    split = {name: found for name, found in split.items() if bare.count(found[1]) == 1}
    table = table.rename(columns={name: found[1] for name, found in split.items()})
    units = {found[1]: found[2] for found in split.values()}
    first = {name: cell for name, cell in table.iloc[0].items() if isinstance(cell, str)}
    if any(map(metres_per_second, first.values())):
        table, units = table.iloc[1:], units | first
        table = table.assign(**with_numbers(table[list(first)].fillna(""), ",", None))
    return table, units


def _grid_columns(table: Any) -> dict[str, str]:
    """The columns along which the grid runs, by their roles, from the slowest to the fastest."""
    from deap_gpso.tables import find_column

    present = {name.lower(): name for name in table.columns}
    found = {
        role: next((present[name] for name in usual if name in present), None)
        for role, usual in _COLUMNS.items()
    }
    columns = {role: found[role] or find_column(table, role) for role in "yx"}
    if found["time"]:
        columns = {"time": found["time"]} | columns
    # A depth may be the sea bed's, and T a temperature. An axis tells apart the rows of one point.
    for role, name in (("level", found["level"]), ("time", found["t"])):
        if name and role not in columns:
            is_constant = role == "level" and table[name].nunique() == 1
            known = list(columns.values())
            if (
                is_constant
                or table.duplicated([name, *known]).sum() < table.duplicated(known).sum()
            ):
                columns = {role: name} | columns
    return columns


def _read_rows(path: Path, args: argparse.Namespace) -> Any:
    """Put a table's rows on a grid. A cell that is empty, or has no row, is land."""
    with needs_extra("Reading a table"):
        import xarray as xr

        from deap_gpso.tables import find_column, numbers_in, read_table
        from deap_gpso.vectorfield.field.reading.velocities import usual_pairs

    table, units = _without_units(read_table(path))
    names = _grid_columns(table)
    dims = list(names.values())
    coordinates, places = {}, []
    for role, dim in names.items():
        is_date = role == "time" and table[dim].dtype.kind != "f"
        values = _dates(table[dim]) if is_date else numbers_in(table, dim)
        if len(lines := table.index[~np.isfinite(values)]):
            raise ValueError(f"Line {lines[0]} of {path} has no {dim}, or not a finite one.")
        distinct, place = np.unique(values, return_inverse=True)
        unit = units.get(dim, {"time": "s", "level": ""}.get(role, "m"))
        attributes = {"units": "degrees" if dim.lower().startswith(("lon", "lat")) else unit}
        attributes = {} if is_date else attributes
        coordinates[dim] = (dim, distinct, attributes | ({"axis": "T"} if role == "time" else {}))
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
    u, v = next(iter(usual_pairs(list(table.columns))), ("u", "v"))
    for role, typed, usual in (("u", args.u, u), ("v", args.v, v)):
        name = find_column(table, _UNIT_IN_NAME.sub(r"\1", typed or usual))
        values = np.full(shape, np.nan)
        values.flat[cells] = numbers_in(table, name)
        label = typed or (role if name.lower() == role else name)
        dataset[label] = (dims, values, {"units": units.get(name, "m/s")})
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
