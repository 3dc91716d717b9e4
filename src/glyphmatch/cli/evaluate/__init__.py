"""`glyphmatch evaluate`: the only code that knows Hydra."""
