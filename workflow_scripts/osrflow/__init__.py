"""Open-set recognition studies, from raw images to a report."""

__version__ = "0.1.0"
