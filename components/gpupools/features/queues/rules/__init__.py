"""Rules about namespaces, guarantees and ResourceQuotas."""
