# A room with a radiator that takes a while to warm up, and one noisy thermometer. The decision is a number,
# the model is linear and the costs are squares, so the best setting is that of LQG control: it allows for
# the heat already in the radiator, which no sensor shows. The numbers are invented.
#
# Filter: Kalman. Plan: LQG, exact for any set point and any weather that lasts.
# Try:    beliefd plan heater     and     beliefd evaluate heater
name: heater
step: 5m

variables:
  set_point: {input: true, default: 20, unit: °C}
  outside: {input: true, default: 5, unit: °C}
  radiator:
    unit: °C
    initial: {normal: {mean: 40, sd: 5}}
    normal: {mean: prev.radiator + 0.12 * (prev.room - prev.radiator) + 2 * prev.power, sd: 0.3}
  room:
    unit: °C
    initial: {normal: {mean: 19, sd: 1}}
    normal: {mean: prev.room + 0.02 * (prev.radiator - prev.room) + 0.03 * (outside - prev.room), sd: 0.05}
  thermometer:
    observed: true
    unit: °C
    normal: {mean: room, sd: 0.3}

decisions:
  power:
    range: [0, 3]      # in place of options. Report what you really set; it holds until you report another
    unit: kW
    discount: 6h

utilities:
  comfort: {per: 1h, equals: -(room - set_point) ** 2}
  energy: {per: 1h, equals: -0.1 * power ** 2}
