# The textbook network. The grass is wet: was it the rain, or the sprinkler?
#   beliefd query sprinkler -e wet=true
# It has no step, so it is static: each reading holds until it is replaced.
name: sprinkler

variables:
  cloudy:
    states: [false, true]
    table: [0.5, 0.5]
  sprinkler:
    states: [false, true]
    given: [cloudy]
    table:
      false: [0.5, 0.5]
      true:  [0.9, 0.1]
  rain:
    states: [false, true]
    given: [cloudy]
    table:
      false: [0.8, 0.2]
      true:  [0.2, 0.8]
  wet:
    observed: true
    states: [false, true]
    given: [sprinkler, rain]
    table:
      false: {false: [1, 0], true: [0.1, 0.9]}
      true:  {false: [0.1, 0.9], true: [0.01, 0.99]}
