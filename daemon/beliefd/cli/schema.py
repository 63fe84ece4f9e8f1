"""`beliefd schema`."""

import json
from enum import StrEnum
from typing import Annotated

import typer


class Kind(StrEnum):
    MODEL = "model"
    CONFIG = "config"


def schema(kind: Annotated[Kind, typer.Argument(help="Which file it describes.")] = Kind.MODEL) -> None:
    """Print a JSON Schema, for completion and checks in an editor."""
    from beliefd.model.schema import ModelSection
    from beliefd.service.schema import ConfigSection

    section = ModelSection if kind is Kind.MODEL else ConfigSection
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    print(json.dumps(dialect | section.model_json_schema(), indent=2))
