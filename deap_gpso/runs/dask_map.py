"""A `toolbox.map` on a Dask cluster."""

import math
import pickle
from collections.abc import Callable, Iterable
from typing import Any

from deap_gpso.checks import check_count
from deap_gpso.extras import needs_extra
from deap_gpso.randomness import random_state_kept


class DaskMap:
    """Map over a Dask cluster in batches: `toolbox.register("map", DaskMap(client))`.

    Results come back in order. Dask reruns the batches of a worker that dies. The function is
    pickled once a call and travels once a batch; it may be a lambda or live in a notebook.

    Args:
        client: A `dask.distributed.Client`.
        batch_size: Items in a batch. By default each worker thread gets one batch a call;
            smaller ones even out evaluations of very different lengths.
    """

    def __init__(self, client: Any, *, batch_size: int | None = None) -> None:
        with needs_extra("DaskMap"):
            import distributed
        if not isinstance(client, distributed.Client):
            raise TypeError(
                f"Expected a dask.distributed.Client, got {client!r}. Pass Client(cluster), or "
                "Client(address)."
            )
        # Private names, since toolbox.register copies attributes onto what it registers.
        self._client = client
        self._batch_size = (
            batch_size if batch_size is None else check_count("batch_size", batch_size, 1)
        )

    def __call__(self, function: Callable[..., Any], *iterables: Iterable[Any]) -> list[Any]:
        """Return `list(map(function, *iterables))`, computed on the cluster."""
        from deap_gpso.runs.pickling import dumps

        calls = list(zip(*iterables, strict=False))
        if not calls:
            return []
        with random_state_kept():  # Dask draws from the generator that the search depends on
            threads = max(1, sum(self._client.nthreads().values()))
            size = self._batch_size or math.ceil(len(calls) / threads)
            batches = [dumps(calls[start : start + size]) for start in range(0, len(calls), size)]
            futures = self._client.map(_run_batch, batches, function=dumps(function), pure=False)
            answers = self._client.gather(futures)
        return [result for answer in answers for result in pickle.loads(answer)]


def _run_batch(calls: bytes, function: bytes) -> bytes:
    from deap_gpso.runs.pickling import dumps

    call = pickle.loads(function)
    return dumps([call(*arguments) for arguments in pickle.loads(calls)])
