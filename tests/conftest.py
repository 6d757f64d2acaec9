"""Settings for every test."""

import gc

# The providers' SDKs leave many long-lived objects, which the collector would otherwise scan again and again.
gc.set_threshold(100_000, 50, 100)
