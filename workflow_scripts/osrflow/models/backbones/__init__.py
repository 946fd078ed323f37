"""One module a family, each with `build(settings, side) -> (layers, feature count)`."""
