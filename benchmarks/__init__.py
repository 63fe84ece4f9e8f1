"""Measurements of beliefd against its peers."""

import os

# XLA makes one function of a loop whose body is small, and interprets the steps of any other. With a higher limit than
# its 1 KB, JAX's loops over small filters run up to ten times as fast. This must be set before JAX starts.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000")
