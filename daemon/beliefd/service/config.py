"""From a config file to what the daemon needs, or to the list of everything wrong with it."""

import hashlib
import os
import socket
from dataclasses import dataclass, replace
from pathlib import Path

from beliefd.files.document import Document
from beliefd.files.problems import read_text
from beliefd.files.schema import validate
from beliefd.service.addresses import Broker, parse_broker, parse_http
from beliefd.service.monitor_config import MonitorConfig, read_monitor
from beliefd.service.schema import ConfigSection
from beliefd.telemetry.topics import without_overlap


@dataclass(frozen=True)
class Config:
    broker: Broker
    client_id: str
    http: tuple[str, int] | None
    monitors: tuple[MonitorConfig, ...]
    filters: tuple[str, ...]  # to subscribe to


def load_config(path: Path) -> Config:
    return read_config(Document.read(path))


def read_config(document: Document) -> Config:
    path = Path(document.file)
    section, removed = validate(document, ConfigSection)
    with document.checking(("broker",)):
        broker = parse_broker(section.broker)
        broker = replace(broker, username=section.username or broker.username)
        with document.checking(("password_env" if section.password_env else "password_file",)):
            broker = replace(broker, password=_password(section, path.parent))
            if broker.password is not None and not broker.username:
                raise ValueError('a password needs a "username".')
    with document.checking(("http",)):
        http = parse_http(section.http)
    if not section.monitors and not removed:
        document.complain(("monitors",), "a config needs at least one monitor.")
    monitors = []
    for name, monitor in section.monitors.items():
        with document.checking(("monitors", name)):
            monitors.append(read_monitor(document, name, monitor))
    document.raise_problems()
    filters = without_overlap(found.topic.filter for monitor in monitors for found in monitor.inputs)
    return Config(broker, section.client_id or _client_id(path, filters), http, tuple(monitors), tuple(filters))


def _password(section: ConfigSection, folder: Path) -> str | None:
    if section.password_env and section.password_file:
        raise ValueError('give "password_env" or "password_file", not both.')
    if section.password_file:
        return read_text(folder / os.path.expandvars(section.password_file), 1 << 20).rstrip("\n")
    if section.password_env and section.password_env not in os.environ:
        raise ValueError("the environment has no variable of that name.")
    return section.password_env and os.environ[section.password_env]


def _client_id(path: Path, filters: list[str]) -> str:
    """The same at every start, so that the broker keeps the session; within MQTT 3.1.1's 23 characters.

    Other filters get another session, or the old subscriptions would go on sending their copies.
    """
    return (
        "beliefd" + hashlib.sha256(repr((socket.gethostname(), str(path.resolve()), filters)).encode()).hexdigest()[:16]
    )
