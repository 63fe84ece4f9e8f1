"""`beliefd replay`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from beliefd.cli.arguments import ModelArgument, check_output, open_model, option


def replay(
    model: ModelArgument,
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="CSV, Parquet or JSON Lines, with a column for each variable.")
    ],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A .jsonl, .csv or .parquet file.")] = None,
    time: Annotated[str | None, typer.Option(help='The column of times, if not "time".')] = None,
    asset: Annotated[str | None, typer.Option(help='The column of asset names, if not "asset".')] = None,
    index: Annotated[str | None, typer.Option(help="A column that numbers the slices.")] = None,
    timezone: Annotated[str, typer.Option(help="Of times that name no zone.")] = "UTC",
    assets: Annotated[Path | None, typer.Option(help="A CSV file with each asset's own constants.")] = None,
) -> None:
    """Run history through a model: one report for each asset and slice that has a row."""
    from beliefd.cli import results
    from beliefd.history.assets import AssetTable, read_assets
    from beliefd.history.reader import Columns, History
    from beliefd.monitor.monitor import Monitor
    from beliefd.monitor.replay import replay as replayed
    from beliefd.monitor.settings import Settings
    from beliefd.readings.times import parse_timezone

    found = open_model(model)
    check_output(output, data, assets)
    with option("--timezone"):
        zone = parse_timezone(timezone)
    with option("--index"):
        if index and found.step is None:
            raise ValueError(f'{found.name} has no "step", so it has no slices to number.')
    table = read_assets(assets, found) if assets else AssetTable((), {})
    history = History(data, found.reading_states, Columns(time, asset, index, zone))
    monitor = Monitor(
        found.name, found, Settings(max_assets=sys.maxsize, listed=table.names, constants=table.constants)
    )
    readings = history.read(monitor.assets, found.name)
    notes = history.notes(readings)
    if assets and (unlisted := monitor.assets.names[len(table.names) :]):
        notes.append(f"not in {assets}, so with the model's constants: {', '.join(unlisted)[:300]}.")
    for note in notes:
        print(f"{data}: {note}", file=sys.stderr)
    outcomes = replayed(monitor, readings)
    if output is None and sys.stdout.isatty():
        results.summarise(monitor, outcomes)
    elif output is None or output.suffix.lower() == ".jsonl":
        results.write_reports(output, monitor, outcomes)
    else:
        results.write_columns(output, monitor, outcomes)
