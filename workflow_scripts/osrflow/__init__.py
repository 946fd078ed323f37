"""Open-set recognition studies, from raw images to a report."""
