"""What every layer uses: properties, names and wording."""
