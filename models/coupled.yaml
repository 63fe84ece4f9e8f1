# A line of twenty machines, each feeding the next. One that jams tends to jam its neighbours, so a
# reading on one machine is evidence about those beside it too. The numbers are invented.
#
# Filter: Boyen-Koller. Twenty machines have a million combinations, too many to weigh in every slice.
#         It keeps the combinations within clusters of neighbours, and forgets how the clusters go
#         together. That error fades with time, and does not pile up.
# Try:    beliefd check coupled, to see the clusters. In a copy with ten machines, the filter is exact.
name: coupled
step: 1m

constants:
  stays: 0.8      # the chance that a jam is still there a minute later
  spreads: 0.08   # that it jams a given neighbour in that minute
  alone: 0.005    # that a machine jams by itself

variables:
  # Is it jammed? With noisy_or, each cause that is present gets its own try at making it so, and the
  # leak stands for all other causes. That takes a number for each cause, where a table would take
  # one for each combination. `&s` names a value, and `*s` repeats it.
  m1:
    states: &s [no, yes]
    initial: &i [0.95, 0.05]
    noisy_or: {leak: alone, causes: {prev.m1: stays, prev.m2: spreads}}
  m2: {states: *s, initial: *i, noisy_or: {leak: alone, causes: {prev.m2: stays, prev.m1: spreads, prev.m3: spreads}}}
  m3: {states: *s, initial: *i, noisy_or: {leak: alone, causes: {prev.m3: stays, prev.m2: spreads, prev.m4: spreads}}}
  m4: {states: *s, initial: *i, noisy_or: {leak: alone, causes: {prev.m4: stays, prev.m3: spreads, prev.m5: spreads}}}
  m5: {states: *s, initial: *i, noisy_or: {leak: alone, causes: {prev.m5: stays, prev.m4: spreads, prev.m6: spreads}}}
  m6: {states: *s, initial: *i, noisy_or: {leak: alone, causes: {prev.m6: stays, prev.m5: spreads, prev.m7: spreads}}}
  m7: {states: *s, initial: *i, noisy_or: {leak: alone, causes: {prev.m7: stays, prev.m6: spreads, prev.m8: spreads}}}
  m8: {states: *s, initial: *i, noisy_or: {leak: alone, causes: {prev.m8: stays, prev.m7: spreads, prev.m9: spreads}}}
  m9: {states: *s, initial: *i, noisy_or: {leak: alone, causes: {prev.m9: stays, prev.m8: spreads, prev.m10: spreads}}}
  m10: {states: *s, initial: *i, noisy_or: {leak: alone, causes: {prev.m10: stays, prev.m9: spreads, prev.m11: spreads}}}
  m11: {states: *s, initial: *i, noisy_or: {leak: alone, causes: {prev.m11: stays, prev.m10: spreads, prev.m12: spreads}}}
  m12: {states: *s, initial: *i, noisy_or: {leak: alone, causes: {prev.m12: stays, prev.m11: spreads, prev.m13: spreads}}}
  m13: {states: *s, initial: *i, noisy_or: {leak: alone, causes: {prev.m13: stays, prev.m12: spreads, prev.m14: spreads}}}
  m14: {states: *s, initial: *i, noisy_or: {leak: alone, causes: {prev.m14: stays, prev.m13: spreads, prev.m15: spreads}}}
  m15: {states: *s, initial: *i, noisy_or: {leak: alone, causes: {prev.m15: stays, prev.m14: spreads, prev.m16: spreads}}}
  m16: {states: *s, initial: *i, noisy_or: {leak: alone, causes: {prev.m16: stays, prev.m15: spreads, prev.m17: spreads}}}
  m17: {states: *s, initial: *i, noisy_or: {leak: alone, causes: {prev.m17: stays, prev.m16: spreads, prev.m18: spreads}}}
  m18: {states: *s, initial: *i, noisy_or: {leak: alone, causes: {prev.m18: stays, prev.m17: spreads, prev.m19: spreads}}}
  m19: {states: *s, initial: *i, noisy_or: {leak: alone, causes: {prev.m19: stays, prev.m18: spreads, prev.m20: spreads}}}
  m20: {states: *s, initial: *i, noisy_or: {leak: alone, causes: {prev.m20: stays, prev.m19: spreads}}}

  # The parts that leave each machine in a minute. A low count may be a jam, or just a slow minute.
  parts1:
    observed: true
    given: [m1]
    poisson: &count {no: {rate: 6}, yes: {rate: 2}}
  parts2: {observed: true, given: [m2], poisson: *count}
  parts3: {observed: true, given: [m3], poisson: *count}
  parts4: {observed: true, given: [m4], poisson: *count}
  parts5: {observed: true, given: [m5], poisson: *count}
  parts6: {observed: true, given: [m6], poisson: *count}
  parts7: {observed: true, given: [m7], poisson: *count}
  parts8: {observed: true, given: [m8], poisson: *count}
  parts9: {observed: true, given: [m9], poisson: *count}
  parts10: {observed: true, given: [m10], poisson: *count}
  parts11: {observed: true, given: [m11], poisson: *count}
  parts12: {observed: true, given: [m12], poisson: *count}
  parts13: {observed: true, given: [m13], poisson: *count}
  parts14: {observed: true, given: [m14], poisson: *count}
  parts15: {observed: true, given: [m15], poisson: *count}
  parts16: {observed: true, given: [m16], poisson: *count}
  parts17: {observed: true, given: [m17], poisson: *count}
  parts18: {observed: true, given: [m18], poisson: *count}
  parts19: {observed: true, given: [m19], poisson: *count}
  parts20: {observed: true, given: [m20], poisson: *count}
