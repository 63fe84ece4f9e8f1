import json
import math

import jsonschema
import numpy as np
import pytest
from ruamel.yaml import YAML

from beliefd import Filter, load_model
from beliefd.model.load import SHIPPED
from tests.models import CASES, ROOT, model_of


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("-2 ** 2 + 7 // 2 + -7 % 3", -4 + 3 + 2),
        ("`Flow rate` * µ + prev.`Flow rate`", 3 * 0.5 + 3),
        ("dt / 1m + 1h30m + 100ms", 10 / 60 + 5400.1),
        ("1 < `Flow rate` <= 3 and not µ > 1", 1),
        ("5 if mode in ('on', 'no') else 6", 5),
        ("(mode == prev.mode) + (mode != '1') + (mode not in ['on'])", 2),
        ("(0 or 5) + (2 and 3) + (`Flow rate` or 9) + round(2.5) + round(-3.5) + round(µ + 1)", 5 + 3 + 3 + 2 - 4 + 2),
        ("twice + pi", 1 + math.pi),
        ("clip(9, 0, `Flow rate`) + hypot(3, 4) + log10(100) + sign(-µ) + ceil(µ) + erf(0)", 10),
    ],
)
def test_expressions(expression, expected):
    variables = {
        "Flow rate": {"input": True, "default": 3},
        "mode": {"input": True, "states": ["on", "no", "1"]},
        "x": {"initial": 0, "equals": expression},
    }
    fleet = Filter(model_of({"step": "10s", "constants": {"µ": 0.5, "twice": "2 * µ"}, "variables": variables}))
    fleet.step([[np.nan, np.nan]])
    fleet.step([[np.nan, np.nan]])
    assert fleet.mean("x")[0] == pytest.approx(expected)


def test_states_are_text_and_a_near_row_is_normalised():
    model = model_of("""
    variables:
      a: {states: [on, no, true, 1, null, 01], table: {on: 0.2, no: 0.2, true: 0.2, 1: 0.2, null: 0.2005}}
      b: {states: [table, given], given: a, table: {else: [0, 1], no: [1, 0]}}
    """)
    assert model.variables["a"].states == ("on", "no", "true", "1", "null", "01")
    np.testing.assert_allclose(Filter(model).marginal("b")[0], [0.2 / 1.0005, 0.8005 / 1.0005])


def test_anchors_and_merges():
    model = model_of("""
    variables:
      a: &coin {states: [heads, tails], table: [0.5, 0.5]}
      b: {<<: *coin, table: [0.1, 0.9]}
    """)
    assert Filter(model).marginal("b")[0].tolist() == [0.1, 0.9]


def test_each_component_is_a_name_of_its_own():
    model = model_of("""
    publish: [place]
    variables:
      place: {components: [x, y], normal: {mean: [1, 2], sd: 3}}
      fix: {observed: true, components: [east, north], normal: {mean: [x, y], cov: [[1, 0.5], [0.5, 1]]}}
    """)
    assert (model.reading_names, model.publish) == (["east", "north"], ("x", "y"))


def test_a_file_saved_on_windows_is_the_same_model(tmp_path):
    (tmp_path / "pump.yaml").write_text((SHIPPED / "pump.yaml").read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load_model(tmp_path / "pump.yaml").variables["temperature"].unit == "°C"


@pytest.mark.parametrize(
    "path", [*SHIPPED.glob("*.yaml"), *CASES.glob("*/model.yaml")], ids=lambda path: path.parent.name + path.stem
)
def test_the_json_schema_accepts_good_models_and_finds_a_wrong_key(path):
    schema, model = json.loads((ROOT / "config" / "model.schema.json").read_text()), YAML(typ="safe").load(path)
    jsonschema.validate(model, schema)
    next(iter(model["variables"].values()))["obsreved"] = True
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(model, schema)


def test_a_parameter_is_checked_only_in_the_states_that_use_it():
    model = model_of("""
    variables:
      pumps: {states: [0, 1, 2], table: [0.2, 0.3, 0.5]}
      flow: {observed: true, given: pumps, normal: {0: {mean: 0, sd: 1}, else: {mean: 10 / pumps, sd: pumps}}}
    """)
    assert model.reading_names == ["flow"]


def test_many_switches_in_one_expression():
    switches = {f"s{index}": {"input": True, "states": ["off", "on"]} for index in range(40)}
    fleet = Filter(model_of({"variables": switches | {"count": {"equals": " + ".join(switches)}}}))
    fleet.step([[1, 0] * 20])
    assert fleet.mean("count")[0] == 20
