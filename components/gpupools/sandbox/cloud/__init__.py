"""The stand-in for the alicloud and huaweicloud providers, and the account behind it."""
