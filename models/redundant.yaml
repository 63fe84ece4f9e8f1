# Six thermocouples in one furnace, each of which can fail. An average is spoilt by one bad sensor, and
# a vote by three. Here each counts as far as it is believed to work, judged against the others and
# against how fast a furnace can change. The numbers are invented.
#
# Filter: switching Kalman, with the probes factored: it keeps a chance for each one, in place of
#         one for each of their 64 combinations, so a further sensor costs little.
# Try:    beliefd query redundant -e t1=801 -e t2=799 -e t3=802 -e t4=640
name: redundant
step: 10s

variables:
  set_point: {input: true, default: 800, unit: °C}
  temperature:
    unit: °C
    initial: {normal: {mean: set_point, sd: 20}}
    # It wanders, and the controller draws it back over about ten minutes.
    normal: {mean: set_point + exp(-dt / 10m) * (prev.temperature - set_point), sd: 0.3 * sqrt(dt)}

  # A fault is a state because it lasts: a probe that was wild a moment ago is not trusted for one
  # lucky reading. `&probe` names a block, and `*probe` repeats it.
  probe1: &probe
    states: [working, broken]
    initial: {working: 0.95, broken: 0.05}
    mean_time_to:
      working: {broken: 60d}
      broken: {working: 3d}
  probe2: *probe
  probe3: *probe
  probe4: *probe
  probe5: *probe
  probe6: *probe

  t1:
    observed: true
    given: [probe1]
    normal: &reading
      working: {mean: temperature, sd: 2}
      broken:  {mean: 600, sd: 300}    # wide enough to cover whatever a broken one may say
  t2: {observed: true, given: [probe2], normal: *reading}
  t3: {observed: true, given: [probe3], normal: *reading}
  t4: {observed: true, given: [probe4], normal: *reading}
  t5: {observed: true, given: [probe5], normal: *reading}
  t6: {observed: true, given: [probe6], normal: *reading}
