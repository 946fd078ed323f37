"""One module a data format, each with `read(source, settings) -> Dataset`."""
