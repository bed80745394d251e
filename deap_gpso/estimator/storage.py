"""A model's file: a versioned JSON document. docs/regression.md describes its fields."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from deap_gpso.files import write_whole

FORMAT = "deap_gpso model"
VERSION = 1
MAX_BYTES = 20 * 10**6


def write_model(path: Path, model: dict[str, Any]) -> None:
    """Write one field a line, and each formula of the front on a line of its own."""

    def line(value: Any) -> str:
        return json.dumps(value, allow_nan=False, default=lambda number: number.item())

    fields = {name: line(value) for name, value in model.items()}
    fields["front"] = "[\n  " + ",\n  ".join(map(line, model["front"])) + "\n ]"
    body = ",\n".join(f' "{name}": {text}' for name, text in fields.items())
    write_whole(path, f"{{\n{body}\n}}\n".encode())


@contextmanager
def reading_model(path: Path) -> Iterator[dict[str, Any]]:
    """Give the file's document. Whatever is wrong with it becomes a `ValueError` that names it."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    try:
        if len(data) > MAX_BYTES:
            raise ValueError(f"A model's file has {MAX_BYTES:,} bytes at most.")
        model = json.loads(data)
        check_version(model)
        yield model
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(f"Cannot load {path}. It is cut short, or no model ({error}).") from None
    except (LookupError, TypeError, AttributeError, OverflowError) as error:
        raise ValueError(f"Cannot load {path}. It is damaged ({error!r:.200}).") from None
    except ValueError as error:
        raise ValueError(f"Cannot load {path}. {error}") from None


def check_version(model: Any) -> None:
    """Check that this release can read a document."""
    if not isinstance(model, dict) or model.get("format") != FORMAT:
        raise ValueError("It is not a deap_gpso model.")
    if model["version"] != VERSION:
        raise ValueError(
            f"The model has format version {model['version']!r:.20}, and this deap_gpso reads "
            f"{VERSION}. Upgrade deap_gpso."
        )
