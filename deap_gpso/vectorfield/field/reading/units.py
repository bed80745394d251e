"""Units of length, time and speed, as CF datasets and their users spell them."""

import re
import unicodedata


def _spellings(table: dict[str, float]) -> dict[str, float]:
    return {name: size for names, size in table.items() for name in names.split()}


METRES = _spellings(
    {
        "m meter meters metre metres": 1.0,
        "km kilometer kilometers kilometre kilometres": 1e3,
        "cm centimeter centimeters centimetre centimetres": 1e-2,
        "mm millimeter millimeters millimetre millimetres": 1e-3,
        "ft foot feet": 0.3048,
        "mi mile miles": 1609.344,
        "nmi nautical_mile nautical_miles": 1852.0,
    }
)
SECONDS = _spellings(
    {
        "s sec secs second seconds": 1.0,
        "min mins minute minutes": 60.0,
        "h hr hrs hour hours": 3600.0,
        "d day days": 86400.0,
    }
)
_SPEEDS = _spellings({"kn kt kts knot knots": 1852 / 3600, "mph": 0.44704, "kph": 1 / 3.6})
_QUOTIENT = re.compile(r"(\w+?) ?(?:/| per |_per_) ?(\w+)")
_POWER = re.compile(
    rf"({'|'.join(METRES)})[ .*·]*({'|'.join(SECONDS)}) ?(?:\^|\*\*)?[({{]?-1[)}}]?"
)


def metres(units: str) -> float | None:
    """The length of a unit, if it is known."""
    return METRES.get(_plain(units))


def seconds(units: str) -> float | None:
    """The duration of a unit such as "hours" or "days since 1970-01-01", if it is known."""
    return SECONDS.get(_plain(units).partition(" since ")[0])


def metres_per_second(units: str) -> float | None:
    """The speed of a unit, if it is known.

    Examples:
        >>> [metres_per_second(units) for units in ("meter second-1", "cm/s", "m s**-1", "Pa/s")]
        [1.0, 0.01, 1.0, None]
    """
    text = _plain(units)
    parts = _QUOTIENT.fullmatch(text) or _POWER.fullmatch(text)
    if parts and parts[1] in METRES and parts[2] in SECONDS:
        return METRES[parts[1]] / SECONDS[parts[2]]
    return _SPEEDS.get(text)


def _plain(units: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", units).replace("−", "-").lower().split())
