# A press that makes more scrap as it wears. Each shift you may run on, have it inspected, service it or
# replace it. No single shift repays a service, so the choice has to look ahead: this is a POMDP.
# The numbers are invented.
#
# Filter: junction tree. Plan: point-based value iteration.
# Try:    beliefd plan maintenance     and     beliefd evaluate maintenance
name: maintenance
step: 8h

variables:
  condition:
    states: [good, worn, broken]
    initial: good
    given: [prev.action, prev.condition]     # prev.action is what was reported as done a slice ago
    table:
      service:
        good:   good
        worn:   {good: 0.9, worn: 0.1}
        broken: broken                       # too late for that
      else:
        good:   {good: 0.97, worn: 0.03}
        worn:   {worn: 0.94, broken: 0.06}
        broken: broken
  scrap:
    observed: true
    unit: parts
    given: [condition]
    poisson:
      good:   {rate: 4}
      worn:   {rate: 6}
      broken: {rate: 14}
  # An outcome: it tells something only in a shift with an inspection.
  verdict:
    observed: true
    states: [none, fine, worn]
    given: [action, condition]
    table:
      inspect:
        good: {fine: 0.98, worn: 0.02}
        else: {fine: 0.05, worn: 0.95}
      else: {else: none}

decisions:
  action:
    options: [run_on, inspect, service, replace]
    discount: 30d                  # how far to look ahead; a factor per slice, like 0.99, does as well
    resets: {replace: [condition]}

utilities:
  work:
    given: [action]
    table: {run_on: 0, inspect: -40, service: -600, replace: -3000}
  lost_parts:
    per: 1d
    given: [condition]
    table: {good: 0, worn: -240, broken: -2400}
