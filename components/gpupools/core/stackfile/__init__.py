"""Reading a stack's config, from files, the engine or a plan."""
