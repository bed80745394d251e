"""Results on disk: JSON Lines, one run a line, appended as each run ends."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from deap_gpso.experiments.assessment import Row
from deap_gpso.files import lock

FORMAT = 2


def read_rows(path: Path) -> list[Row]:
    """Return the stored runs. Where a failed run was made again, the later row counts."""
    rows = {}
    for number, line in enumerate(_whole_lines(path.read_bytes()).splitlines(), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
            rows[row["problem"], row["method"], row["seed"]] = row
            newer = row["format"] > FORMAT
            complete = newer or row["error"] or row["best"]
        except (ValueError, KeyError, TypeError, RecursionError):
            complete = False
        if not complete:
            raise ValueError(
                f"Line {number} of {path} is not the result of a run. Remove that line, or "
                "choose another file."
            )
        if newer:
            raise ValueError(f"{path} is of the newer format {row['format']}. Upgrade deap_gpso.")
    return list(rows.values())


@contextmanager
def open_store(path: Path) -> Iterator[list[Row]]:
    """Keep other studies from a results file, and give the runs that it holds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    taken = f"Another study is writing to {path}. Wait for it, or choose another file."
    with lock(path, ValueError(taken)):
        path.open("ab").close()  # fails now if it cannot be written
        yield read_rows(path)


def end_last_line(path: Path) -> None:
    """Make the file ready for appending: drop a row that a kill cut short, or end a whole one."""
    with path.open("rb+") as file:
        whole = _whole_lines(file.read())
        file.truncate(len(whole))
        if whole and not whole.endswith((b"\n", b"\r")):
            file.write(b"\n")


def append_row(path: Path, row: Row) -> None:
    """Store one run, durably."""
    with path.open("ab") as file:
        file.write(json.dumps(row, default=lambda number: number.tolist()).encode() + b"\n")
        file.flush()
        os.fsync(file.fileno())


def _whole_lines(content: bytes) -> bytes:
    """Leave out the text after the last line end, if it is a row whose writing was cut short."""
    tail, start = content[max(content.rfind(b"\n"), content.rfind(b"\r")) + 1 :], b'{"format":'
    if start.startswith(tail[: len(start)]) and tail.count(start) <= 1:
        try:
            json.JSONDecoder().raw_decode(tail.decode(errors="replace"))
        except ValueError:
            return content.removesuffix(tail)
    return content
