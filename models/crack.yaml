# A fatigue crack in a steel beam. By Paris's law, each load cycle lengthens it by C ΔK³, where
# ΔK = stress × √(π × length): the longer it is, the faster it grows. C differs from one beam to the
# next, so the filter learns it from the growth. The numbers are invented.
#
# Filter: particles. Each is one guess at the length and at C; those that fit the readings multiply.
# Try:    beliefd simulate crack --slices 150 --truth -o beam.csv, and replay it: the belief about
#         log_c closes on the truth, and the forecast narrows with it.
name: crack
step: 1d

constants:
  cycles: 5000     # a day
  critical: 20     # mm, at which the beam is no longer safe
  width: 60        # mm; the crack can go no further

variables:
  stress: {input: true, default: 80, unit: MPa}    # from the trough of a cycle to its peak

  # An unknown constant is a hidden variable that equals its last value. C is known only to within a
  # factor, so this is its logarithm.
  log_c:
    initial: {normal: {mean: log(1e-8), sd: 0.4}}    # for mm a cycle, with ΔK in MPa √m
    equals: prev.log_c

  # A day's growth scatters about the law. It is lognormal, so never negative: cracks do not heal.
  growth:
    unit: mm
    initial: 0
    lognormal: {median: cycles * exp(log_c) * (stress * sqrt(pi * prev.length / 1000))**3, sigma: 0.5}
  length:
    unit: mm
    initial: {lognormal: {median: 2, sigma: 0.25}}
    equals: min(prev.length + growth, width)

  # student_t is a normal with outliers, so one bad echo does not drag the belief with it.
  ultrasound:
    observed: true
    unit: mm
    student_t: {mean: length, scale: 0.3, df: 4}

  # softmax turns a number into the chance of a state. This is a detection curve: an even chance of
  # seeing a crack of 8 mm, and 94% at 16 mm. To look and see nothing is evidence too.
  walk_round:
    observed: true
    states: [nothing, seen]
    softmax: {seen: 4 * log(length / 8)}

publish: [length, log_c]

forecasts:
  life: {until: length > critical, horizon: 500d, quantiles: [0.1, 0.5, 0.9]}

decisions:
  action:
    options: [run_on, repair]

# A repair pays once there is a 2% chance that the crack is within a quarter of the critical length.
utilities:
  cost:
    given: [action]
    table:
      run_on: -200000 if length > 0.75 * critical else 0
      repair: -4000
