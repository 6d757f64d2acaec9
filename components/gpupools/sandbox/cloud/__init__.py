"""The stand-in for the alicloud and huaweicloud providers, and the simulated cloud account behind it."""
