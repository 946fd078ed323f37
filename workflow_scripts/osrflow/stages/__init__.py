"""One `python -m` entry a rule."""
