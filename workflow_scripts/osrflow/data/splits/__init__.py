"""One module a kind of split, each with `draw(dataset, settings) -> Selection`."""
