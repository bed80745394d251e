"""The climbs of one move, on this process or on several. The results are the same either way."""

import pickle
from collections.abc import Sequence
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from joblib import Parallel, delayed, wrap_non_picklable_objects

from deap_gpso.regression.search.climbing import Climb, ClimbSetting, Outcome, Start, Targets


class Workers(ExitStack):
    """A context in which to climb. Climbs mostly run Python, so threads would not help."""

    def __init__(self, jobs: int) -> None:
        super().__init__()
        self._jobs, self._rounds = jobs, 0
        self._setting: ClimbSetting | None = None

    def __enter__(self) -> Self:
        if self._jobs > 1:
            self._folder = Path(self.enter_context(TemporaryDirectory()))
            self._parallel = self.enter_context(
                Parallel(self._jobs, batch_size=1, pre_dispatch="all")
            )
        return self

    def climb(
        self, setting: ClimbSetting, targets: Targets, starts: Sequence[Start]
    ) -> list[Outcome]:
        """Return the outcome of a climb from each start."""
        if self._jobs == 1:
            return [Climb(setting, targets, start).run() for start in starts]
        if setting is not self._setting:  # it is large, so each process reads it once
            self._file().unlink(missing_ok=True)
            self._setting, self._rounds = setting, self._rounds + 1
            sendable = wrap_non_picklable_objects(setting, keep_wrapper=False)
            self._file().write_bytes(pickle.dumps(sendable))
        tasks = [delayed(_climb)(self._file(), targets, start) for start in starts]
        return list(self._parallel(tasks))

    def _file(self) -> Path:
        return self._folder / f"{self._rounds}.pickle"


def _climb(file: Path, targets: Targets, start: Start) -> Outcome:
    return Climb(_read(file), targets, start).run()


@lru_cache(maxsize=1)
def _read(file: Path) -> Any:
    return pickle.loads(file.read_bytes())
