"""A bounded memory of the trees that were scored."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

CAPACITY = 2**16


class SeenState(NamedTuple):
    """The memory at one moment. It costs no copy, because `recent` only ever grows."""

    older: dict[bytes, None]
    recent: dict[bytes, None]
    length: int

    def fingerprints(self) -> tuple[list[bytes], list[bytes]]:
        """Return the older and the recent fingerprints, in the order they came."""
        return list(self.older), list(islice(self.recent, self.length))


class SeenTrees:
    """The fingerprints of the latest trees: at least `CAPACITY`, and at most twice as many."""

    def __init__(self, older: Iterable[bytes] = (), recent: Iterable[bytes] = ()) -> None:
        self._older = dict.fromkeys(older)
        self._recent = dict.fromkeys(recent)

    def add(self, fingerprint: bytes) -> bool:
        """Remember a tree, and tell whether it is new."""
        if fingerprint in self._recent or fingerprint in self._older:
            return False
        if len(self._recent) >= CAPACITY:
            self._older, self._recent = self._recent, {}
        self._recent[fingerprint] = None
        return True

    def state(self) -> SeenState:
        """Return the memory as it is now."""
        return SeenState(self._older, self._recent, len(self._recent))
