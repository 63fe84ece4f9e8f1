"""The unscented Kalman filter, for networks that are continuous and mildly nonlinear."""
