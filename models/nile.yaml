# The local level model of the Nile's yearly flow at Aswan, 1871 to 1970, in 10^8 m³.
# The series is from Cobb (1978); the two variances are the usual maximum-likelihood estimates.
name: nile
step: message

variables:
  level:
    initial: {normal: {mean: 1000, sd: 1e4}}    # next to nothing is known at the start
    normal: {mean: prev.level, sd: sqrt(1469.1)}
  volume:
    observed: true
    normal: {mean: level, sd: sqrt(15099)}
