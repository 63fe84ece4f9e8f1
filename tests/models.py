"""Models from text or from dictionaries, and comparison of reports."""

import csv
import json
from pathlib import Path

import pytest

from beliefd.files.document import Document
from beliefd.model.load import read_model

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests" / "cases"


def model_of(source):
    return read_model(Document(source if isinstance(source, str) else json.dumps(source), "model.yaml"))


def case_rows(name):
    with (CASES / name / "readings.csv").open() as file:
        return [{key: cell for key, cell in row.items() if cell} for row in csv.DictReader(file)]


def case_expected(name):
    return by_slice(map(json.loads, (CASES / name / "expected.jsonl").read_text().splitlines()))


def by_slice(reports):
    """The last report on each asset and time."""
    return {(report["asset"], report["time"]): report for report in reports}


def assert_agrees(found, expected, tolerance=1e-9):
    """Every field of `expected` is in `found`."""
    if isinstance(expected, dict):
        for key, part in expected.items():
            assert_agrees(found[key], part, tolerance)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, abs=tolerance, rel=1e-9)
    else:
        assert found == expected


def parsed(lines):
    return list(map(json.loads, lines.splitlines()))
