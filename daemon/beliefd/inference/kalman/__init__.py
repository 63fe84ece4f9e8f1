"""The Kalman filter, for networks that are linear and Gaussian."""
