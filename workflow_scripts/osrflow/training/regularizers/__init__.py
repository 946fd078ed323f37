"""One module a regularizer, each with a `build(settings) -> Regularizer`."""
