"""Making and extending model files: `glyphmatch.train` and the command of that name."""
