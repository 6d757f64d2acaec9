"""The rules that compare what a stack needs with what its account answers. Only Pulumi runs them."""

# A plan's resources do not show what these find, so the review and the pytest helper read the run's log.
ACCOUNT_RULES = ("missing-role", "over-quota", "unavailable-type", "unavailable-zone")
