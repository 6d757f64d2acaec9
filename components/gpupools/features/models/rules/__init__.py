"""These rules judge whether a vLLM or SGLang server can start, and whether anything can reach it."""
