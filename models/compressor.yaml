# A compressor that wears and then fails, watched by a vibration sensor and by a thermometer that can
# itself break. A wild temperature with calm vibration points to the probe, not to the compressor.
# All that is hidden has states, so this is a plain hidden Markov model. The numbers are invented.
#
# Filter: junction tree, which is exact.
# Try:    beliefd query compressor -e vibration=2 -e thermometer=85     and then with 4 and 65.
name: compressor
step: 1s

constants:
  life: 30d        # mean time from new to worn; an asset table can give each compressor its own
  baseline: 2.0    # the vibration of a healthy compressor, in mm/s

variables:
  health:
    states: [ok, worn, failed]
    initial: {ok: 0.99, worn: 0.01}
    mean_time_to:
      ok: {worn: life, failed: 365d}
      worn: {failed: 2d, ok: 7d}      # "ok" again: somebody serviced it
      failed: {ok: 1d}
  probe:
    states: [working, broken]
    initial: {working: 0.999, broken: 0.001}
    mean_time_to:
      working: {broken: 90d}
      broken: {working: 1d}
  load: {input: true, default: 50, unit: "%"}
  vibration:
    observed: true
    unit: mm/s
    given: [health]
    normal:
      ok:     {mean: baseline, sd: 0.5}
      worn:   {mean: baseline + 1.5, sd: 0.7}
      failed: {mean: baseline + 5, sd: 1.5}
  thermometer:
    observed: true
    unit: °C
    given: [probe, health]
    normal:
      working:
        ok:     {mean: 55 + 0.1 * load, sd: 2}
        worn:   {mean: 59 + 0.1 * load, sd: 2.5}
        failed: {mean: 80 + 0.1 * load, sd: 5}
      broken:
        else: {mean: 50, sd: 40}

decisions:
  action:
    options: [run_on, check_probe, inspect, shut_down]

utilities:
  compressor_cost:
    given: [action, health]
    table:
      inspect:   {ok: -150, worn: -150, failed: -8000}
      shut_down: {else: -2000}
      else:      {ok: 0, worn: -400, failed: -20000}
  probe_cost:
    given: [action, probe]
    table:
      check_probe: {else: -20}
      else:        {working: 0, broken: -60}
