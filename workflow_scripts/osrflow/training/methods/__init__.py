"""One module a method, each with `build_network` and a `Training` class."""
