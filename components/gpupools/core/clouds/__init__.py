"""Holds all that differs between ACK, ACS and CCE, behind `Platform`. It imports no provider SDK."""
