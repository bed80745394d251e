"""A `toolbox.map` on a Dask cluster."""

import math
import uuid
from collections.abc import Callable, Iterable
from pickle import loads
from typing import Any

from deap_gpso.checks import check_count
from deap_gpso.extras import needs_extra
from deap_gpso.randomness import random_state_kept

_TRIES = 10  # rounds in which no batch at all may come back, before the cluster is given up on


class DaskMap:
    """Map over a Dask cluster in batches: `toolbox.register("map", DaskMap(client))`.

    Results come back in order. Dask reruns the batches of a worker that dies. The function may be
    a lambda or live in a notebook. Each call looks at it afresh, and sends a worker only the large
    parts that it lacks, so data that stay the same travel once. Each thread of a worker keeps a
    copy of its own, whose random generators are seeded anew.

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
        self._client, self._name = client, uuid.uuid4().hex
        self._parts: dict[str, bytes] = {}
        self._batch_size = (
            batch_size if batch_size is None else check_count("batch_size", batch_size, 1)
        )

    def __call__(self, function: Callable[..., Any], *iterables: Iterable[Any]) -> list[Any]:
        """Return `list(map(function, *iterables))`, computed on the cluster."""
        from deap_gpso.parallel.pickling import dumps

        calls = list(zip(*iterables, strict=False))
        if not calls:
            return []
        with random_state_kept():  # Dask draws from the generator that the search depends on
            threads = max(1, sum(self._client.nthreads().values()))
            size = self._batch_size or math.ceil(len(calls) / threads)
            batches = [dumps(calls[start : start + size]) for start in range(0, len(calls), size)]
            answers = self._run(function, dict(enumerate(batches)))
        return [result for index in sorted(answers) for result in loads(answers[index])]

    def _run(self, function: Callable[..., Any], batches: dict[int, bytes]) -> dict[int, bytes]:
        """Send the batches, and again those that met a worker without the function's data."""
        from deap_gpso.parallel import worker_cache

        client, stalls = self._client, 0
        answers: dict[int, bytes] = {}
        recipe, parts = worker_cache.pack(self._name, function, self._parts)
        self._parts = parts
        while batches:
            futures = [
                client.submit(worker_cache.run_batch, recipe, batch, pure=False)
                for batch in batches.values()
            ]
            replies = dict(zip(batches, client.gather(futures), strict=True))
            answers |= {i: reply for i, reply in replies.items() if isinstance(reply, bytes)}
            if lacks := [reply for index, reply in replies.items() if index not in answers]:
                stalls = stalls + 1 if len(lacks) == len(batches) else 0
                if stalls > _TRIES + len(client.nthreads()):
                    raise RuntimeError(
                        "The workers keep losing the function's data. Check that it fits in "
                        "their memory, once for each thread and once more."
                    )
                client.run(
                    worker_cache.keep,
                    self._name,
                    {name: parts[name] for _, lack in lacks for name in lack},
                    workers=list({worker for worker, _ in lacks}),
                    on_error="ignore",  # a worker may die meanwhile
                )
            batches = {index: batch for index, batch in batches.items() if index not in answers}
        return answers
