# A tank with a known feed and an unknown draw. The filter works out the draw from how the level
# moves, and advises closing the feed once a spill within ten minutes is likely enough.
# The numbers are invented.
name: tank
step: 10s

constants:
  area: 4.0    # m²
  rim: 3.0     # m

variables:
  feed: {input: true, default: 2, unit: l/s}
  draw:
    unit: l/s
    initial: {normal: {mean: 2, sd: 1}}
    normal: {mean: 2 + exp(-dt / 1h) * (prev.draw - 2), sd: 0.01 * sqrt(dt)}
  level:
    unit: m
    initial: {normal: {mean: 1.5, sd: 0.5}}
    normal: {mean: prev.level + (feed - draw) * dt / (1000 * area), sd: 0.0005 * sqrt(dt)}
  gauge:
    observed: true
    unit: m
    range: [-1, 10]
    normal: {mean: level, sd: 0.03}
  meter:
    observed: true
    unit: l/s
    normal: {mean: draw, sd: 0.4}

decisions:
  action:
    options: [leave, close_feed]

utilities:
  cost:
    given: [action]
    table:
      leave: -5000 if level + (feed - draw) * 10m / (1000 * area) > rim else 0
      close_feed: -200
