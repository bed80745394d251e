"""The checkpoint file: a versioned JSON document with a checksum, replaced atomically."""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any

from deap_gpso.files import write_whole
from deap_gpso.runs.checkpoint.migration import migrated
from deap_gpso.runs.checkpoint.values import CheckpointError

FORMAT = "deap_gpso checkpoint"
VERSION = 2
MAX_BYTES = 2**30


def write_document(path: Path, run: dict[str, Any]) -> None:
    """Replace the file with a whole new one, or leave it as it was."""
    body = _compact(run)
    if len(body) > MAX_BYTES - 1000:
        raise CheckpointError(f"The run needs more than a checkpoint's {MAX_BYTES:,} bytes.")
    head = _compact({"format": FORMAT, "version": VERSION, "sha256": sha256(body).hexdigest()})
    write_whole(path, head[:-1] + b',"run":' + body + b"}\n")


def read_document(path: Path) -> Any:
    """Return the stored run, or raise `CheckpointError` with the reason."""
    if path.stat().st_size > MAX_BYTES:
        raise CheckpointError(f"it is larger than a checkpoint's {MAX_BYTES:,} bytes")
    document = json.loads(path.read_bytes())
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise CheckpointError("it is not a deap_gpso checkpoint")
    if document["version"] > VERSION:
        raise CheckpointError(
            f"it has format version {document['version']}, and this deap_gpso reads up to "
            f"{VERSION}; a newer release is needed"
        )
    if sha256(_compact(document["run"])).hexdigest() != document["sha256"]:
        raise CheckpointError("it is damaged: its content does not match its checksum")
    return migrated(document["run"], document["version"])


def _compact(data: Any) -> bytes:
    return json.dumps(data, separators=(",", ":"), allow_nan=False).encode()
