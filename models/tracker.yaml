# A vehicle in a yard, with a GPS fix each second. No sensor reads its velocity: the filter works that
# out from how the fixes move, and uses it to coast where there is no fix. The numbers are invented.
#
# Filter: Kalman, which is exact, because every mean is a weighted sum and all noise is normal.
# Try:    beliefd simulate tracker -o drive.csv, blank the fix in ten rows, and replay it: the sd
#         of x grows through the gap. With --smooth, the later fixes pull it in again.
name: tracker
step: 1s

constants:
  agility: 0.5             # m/s by which the velocity changes in a second; more follows turns sooner, but jitters
  memory: exp(-dt / 2m)    # the share of its velocity that it keeps, so that the speed stays that of a vehicle

variables:
  # `components` makes a vector. Each component is a name of its own, here and in readings and reports.
  velocity:
    components: [vx, vy]
    unit: m/s
    initial: {normal: {mean: [0, 0], sd: [4, 4]}}
    normal:
      mean: [memory * prev.vx, memory * prev.vy]
      sd: [agility * sqrt(dt), agility * sqrt(dt)]    # random changes add up as the root of time
  position:
    components: [x, y]
    unit: m
    initial: {normal: {mean: [0, 0], sd: [100, 100]}}    # wide, so that the first fix decides
    normal:
      mean: [prev.x + dt * (prev.vx + vx) / 2, prev.y + dt * (prev.vy + vy) / 2]
      sd: [0.05, 0.05]

  # `equals` names a figure that you want reported, with its own uncertainty.
  speed: {unit: m/s, equals: "hypot(vx, vy)"}

  # `cov` is for errors that go together: 3 m east and 4 m north (variances 9 and 16), correlated by 0.25.
  fix:
    observed: true
    components: [east, north]
    unit: m
    normal: {mean: [x, y], cov: [[9, 3], [3, 16]]}
