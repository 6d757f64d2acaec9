"""Describes CCE, Huawei's Cloud Container Engine."""
