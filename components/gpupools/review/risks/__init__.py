"""What a change puts at risk. Each file's `harms` looks at one edit."""
