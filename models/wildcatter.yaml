# Raiffa's oil wildcatter, the textbook influence diagram. A seismic test costs 10 and hints at the oil;
# then comes the choice to drill. Testing first is worth 22.5, and going by the odds alone is worth 20.
#
# Filter: junction tree, which is exact.
# Try:    beliefd query wildcatter     and then with -e test=yes -e result=diffuse
name: wildcatter

variables:
  oil:
    states: [dry, wet, soaking]
    table: [0.5, 0.3, 0.2]
  # It depends on a decision, so it is an outcome: it is weighed before it exists, and stated once it does.
  result:
    states: [none, closed, open, diffuse]
    given: [test, oil]
    table:
      no: {else: none}
      yes:
        dry:     {closed: 0.1, open: 0.3, diffuse: 0.6}
        wet:     {closed: 0.3, open: 0.4, diffuse: 0.3}
        soaking: {closed: 0.5, open: 0.4, diffuse: 0.1}

decisions:             # taken in this order
  test:
    options: [no, yes]
  drill:
    options: [no, yes]
    knows: [result]    # this is all that makes the test worth anything

utilities:
  fee:
    given: [test]
    table: {no: 0, yes: -10}
  profit:
    given: [drill, oil]
    table:
      no:  {else: 0}
      yes: {dry: -70, wet: 50, soaking: 200}
