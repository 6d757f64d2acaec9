"""What every feature builds on. Nothing here imports Pulumi."""
