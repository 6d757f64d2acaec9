"""Huawei Cloud Container Engine."""
