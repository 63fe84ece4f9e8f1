# The charge left in a lithium cell. Counting the current drifts, and needs a known start. The voltage
# does not drift, but it is noisy and sags under load. The filter weighs the two. The numbers are invented.
#
# Filter: unscented Kalman, because the model asks for it below.
# Try:    beliefd query battery -e voltage=3.6 -e current=1 --json     and then with current=4:
#         the same voltage under a heavier load means more charge, and yet less time.
name: battery
step: 10s

constants:
  capacity: 3.0    # Ah

variables:
  # Positive when discharging. An input holds its last value, so send 0 before the device falls silent,
  # or the count runs on past empty.
  current: {input: true, default: 1, unit: A}
  charge:
    description: 1 is full, and 0 is empty
    initial: {normal: {mean: 0.7, sd: 0.12}}
    # The noise stands for all that the count gets wrong. Without it, the filter would stop listening to the voltage.
    normal: {mean: prev.charge - current * dt / (capacity * 1h), sd: 0.0002 * sqrt(dt)}

  # To learn a parameter, make it a hidden variable that barely moves. Changes of load reveal this one.
  resistance:
    unit: Ω
    initial: {normal: {mean: 0.06, sd: 0.01}}
    normal: {mean: prev.resistance, sd: 0.00001 * sqrt(dt)}

  # The discharge curve, less the sag: a gentle slope, a rise towards full, and a knee near empty.
  # The voltage says most about the charge where the curve is steep.
  voltage:
    observed: true
    unit: V
    normal:
      mean: 3.5 + 0.3 * charge + 0.4 * charge**3 - 0.5 * exp(-12 * max(charge, 0)) - current * resistance
      sd: 0.01

# Runs the model on from the belief, with the current held, and reports when a tenth, half and nine
# tenths of those runs have met the condition.
forecasts:
  empty: {until: charge < 0.05, horizon: 12h, quantiles: [0.1, 0.5, 0.9]}

# The curve rules out the plain Kalman filter, so beliefd would pick particles. Where the curve is
# smooth and the belief has one peak, this method does as well for a small part of the work.
inference: {method: unscented}
