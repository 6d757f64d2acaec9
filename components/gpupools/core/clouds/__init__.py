"""ACK, ACS and CCE, without a provider SDK."""
