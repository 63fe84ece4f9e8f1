"""`beliefd run`."""

import logging
import os
import signal
from pathlib import Path
from typing import Annotated

import typer


def run(config: Annotated[Path, typer.Argument(metavar="CONFIG", help="The config file.")]) -> None:
    """Run the daemon until it is stopped."""
    # Until the daemon serves there is nothing to put away, and a compilation cannot be interrupted.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: os._exit(0))
    stamp = "" if "JOURNAL_STREAM" in os.environ else "%(asctime)s "
    logging.basicConfig(format=stamp + "%(levelname)s %(message)s")
    logging.getLogger("beliefd").setLevel(logging.INFO)

    import asyncio

    from beliefd.cli.signals import stop_on_signals
    from beliefd.service.config import load_config
    from beliefd.service.daemon import Daemon

    daemon = Daemon(load_config(config))

    async def serve() -> None:
        await daemon.run(stop_on_signals())

    asyncio.run(serve())
