"""The switching Kalman filter, for discrete modes over linear-Gaussian variables."""
