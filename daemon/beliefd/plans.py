"""Keeps solved plans on disk, so that a model is solved once."""

import hashlib
import logging
import os
import tempfile
from functools import cache
from pathlib import Path

import msgspec

from beliefd.decision.planning.choose import make_plan, needs_plan
from beliefd.decision.planning.plan import Plan
from beliefd.model.definition import Model

log = logging.getLogger(__name__)


def plan_file(model: Model) -> Path:
    """systemd names a service's own cache folder."""
    user = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "beliefd"
    key = hashlib.sha256(_digest_of_source() + f"{model.digest} {model.inference.method}".encode())
    return Path(os.environ.get("CACHE_DIRECTORY") or user) / "plans" / f"{key.hexdigest()[:32]}.json"


def cached_plan(model: Model) -> Plan | None:
    """None for a model that needs none. One that cannot be read or kept is merely solved again."""
    if not needs_plan(model):
        return None
    path = plan_file(model)
    try:
        return msgspec.json.decode(path.read_bytes(), type=Plan)
    except (OSError, msgspec.MsgspecError):
        log.info("%s: planning ahead, which is done once and may take a minute", model.name)
    plan = make_plan(model)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.write(msgspec.json.encode(plan))
        Path(draft.name).replace(path)
    except OSError as error:
        log.warning("%s: its plan cannot be kept in %s: %s", model.name, path.parent, error.strerror)
    return plan


@cache
def _digest_of_source() -> bytes:
    """Any other version of beliefd may plan otherwise."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))).digest()
