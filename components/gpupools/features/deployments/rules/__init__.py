"""Rules about disruption budgets and Services."""
