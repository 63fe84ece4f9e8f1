# A car that will not start. The troubleshooter says what to look at or replace next, so that finding the
# fault costs least on average; state what you find, and ask again. Costs are in minutes, and invented.
#
# Filter: junction tree, which is exact.
# Try:    beliefd query car -e starts=no     and then add -e lights=bright, and -e cranks=yes
name: car

variables:
  # The first state of each suspect is the sound one.
  battery: {states: [charged, flat], table: [0.96, 0.04]}
  starter: {states: [sound, dead], table: [0.99, 0.01]}
  fuel:    {states: [some, empty], table: [0.99, 0.01]}
  pump:    {states: [sound, dead], table: [0.992, 0.008]}
  plugs:   {states: [clean, fouled], table: [0.98, 0.02]}

  lights:
    states: [bright, dim]
    given: [battery]
    table: {charged: [0.98, 0.02], flat: [0.05, 0.95]}
  cranks:
    states: [no, yes]
    equals: battery == 'charged' and starter == 'sound'
  starts:
    observed: true
    states: [no, yes]
    equals: cranks and fuel == 'some' and pump == 'sound' and plugs == 'clean'

checks:
  battery: {cost: 5, repair: 20}
  starter: {cost: 25, repair: 120}
  fuel:    {cost: 2, repair: 30}
  pump:    {cost: 40, repair: 90}
  plugs:   {repair: 25}              # cannot be checked, only replaced
  lights:  {cost: 0.5}               # clues: they repair nothing, but may save a dearer check
  cranks:  {cost: 1}
