# Which appliances are on, from the one meter that they share. Each switches by itself, and the meter
# reads their sum: a factorial hidden Markov model. The kettle and the washer's heater draw nearly the
# same, so they are told apart by how long each stays on, and by what came before. The numbers are invented.
#
# Filter: junction tree, which is exact. The meter ties the appliances together (if it is the kettle,
#         it is not the washer), so it keeps all 24 combinations. Each further appliance doubles that.
# Try:    beliefd simulate appliances --slices 2000 --truth -o day.csv, and replay it with
#         --most-likely, which gives the one story that best fits the whole day.
name: appliances
step: 30s

variables:
  fridge:
    states: [off, on]
    initial: {off: 0.65, on: 0.35}
    mean_time_to: {off: {on: 28m}, on: {off: 15m}}
  kettle:
    states: [off, on]
    initial: {off: 0.99, on: 0.01}
    mean_time_to: {off: {on: 4h}, on: {off: 3m}}
  radiator:
    states: [off, on]
    initial: {off: 0.75, on: 0.25}
    mean_time_to: {off: {on: 1h}, on: {off: 20m}}
  washer:
    states: [idle, heating, washing]
    initial: {idle: 0.95, heating: 0.01, washing: 0.04}
    mean_time_to:    # a change that is not listed cannot happen, so it goes round in this order
      idle: {heating: 1d}
      heating: {washing: 15m}
      washing: {idle: 1h}

  # In arithmetic, off is 0 and on is 1. The 80 W is all that is never switched off. student_t is a
  # normal with outliers, so a motor's inrush is not taken for another appliance.
  power:
    observed: true
    unit: W
    given: [washer]
    student_t:
      idle:    {mean: 80 + 120 * fridge + 2000 * kettle + 900 * radiator, scale: 25, df: 4}
      heating: {mean: 80 + 120 * fridge + 2000 * kettle + 900 * radiator + 2050, scale: 40, df: 4}
      washing: {mean: 80 + 120 * fridge + 2000 * kettle + 900 * radiator + 300, scale: 90, df: 4}
