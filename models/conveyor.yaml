# A conveyor whose rollers start to drag. The motor's current has two humps, for an empty belt and a
# laden one, and drag shifts both. No threshold works: a sound belt with a load draws more than a bad
# one without. This is a hidden Markov model with a mixture for its reading. The numbers are invented.
#
# Filter: junction tree, which is exact.
# Try:    beliefd query conveyor -e current=12.5     and then with 16, which is higher and yet healthier.
name: conveyor
step: 1m

variables:
  rollers:
    states: [free, dragging]
    initial: {free: 0.9, dragging: 0.1}
    mean_time_to:
      free: {dragging: 20d}
      dragging: {free: 3d}    # somebody greases them

  # A mixture picks one of its lines afresh for every reading, by weight. That suits parcels, which
  # come and go within a minute. What lasts from one slice to the next needs states, like the rollers.
  current:
    observed: true
    unit: A
    given: [rollers]
    mixture:
      free:
        - {weight: 0.4, normal: {mean: 10, sd: 0.8}}      # empty
        - {weight: 0.6, normal: {mean: 16, sd: 1.5}}      # laden
      dragging:
        - {weight: 0.4, normal: {mean: 12, sd: 1.0}}
        - {weight: 0.6, normal: {mean: 18.5, sd: 1.8}}

  # poisson is for counts. Its rate is for one slice, so `dt / 1h` lets you write it by the hour.
  slips:
    observed: true
    given: [rollers]
    poisson:
      free:     {rate: 2 * dt / 1h}
      dragging: {rate: 15 * dt / 1h}

  # gamma is for a figure that is never negative and has a long upper tail. Its mean is shape × scale.
  vibration:
    observed: true
    unit: mm/s
    given: [rollers]
    gamma:
      free:     {shape: 4, scale: 0.5}
      dragging: {shape: 4, scale: 0.7}

decisions:
  action:
    options: [run_on, grease]

utilities:
  cost:
    given: [action, rollers]
    table:
      run_on: {free: 0, dragging: -300}
      grease: {else: -100}
