"""Keeps solved plans on disk, so that a model is solved once."""

import hashlib
import logging
import os
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

from beliefd.decision.planning.choose import make_plan
from beliefd.decision.planning.plan import Plan
from beliefd.model.definition import Model

log = logging.getLogger(__name__)


def plan_file(model: Model) -> Path:
    key = hashlib.sha256(_digest_of_source() + f"{model.digest} {model.inference.method}".encode())
    return _folder() / "plans" / f"{key.hexdigest()[:32]}.plan"


def cached_plan(model: Model, afresh: bool = False) -> Plan | None:
    """None for a model that needs none. One that cannot be read or kept is merely solved again."""
    if not model.recurs:
        return None
    path = plan_file(model)
    with suppress(OSError, msgspec.MsgspecError):
        checksum, _, text = path.read_bytes().partition(b"\n")
        if not afresh and checksum == _checksum(text):
            return msgspec.json.decode(text, type=Plan)
    log.info("%s: planning ahead, which is done once and may take a minute", model.name)
    plan = make_plan(model)
    text = msgspec.json.encode(plan)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.write(_checksum(text) + b"\n" + text)
        Path(draft.name).replace(path)
    except OSError as error:
        log.warning("%s: its plan cannot be kept in %s: %s", model.name, path.parent, error.strerror)
    return plan


def _folder() -> Path:
    """systemd names a service's own. A user without a home has none, and gets a path at which nothing can be kept."""
    if named := os.environ.get("CACHE_DIRECTORY"):
        return Path(named)
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "beliefd"
    except RuntimeError:
        return Path(os.devnull)


def _checksum(text: bytes) -> bytes:
    return hashlib.sha256(text).hexdigest().encode()


@cache
def _digest_of_source() -> bytes:
    """Any other version of beliefd may plan otherwise."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))).digest()
