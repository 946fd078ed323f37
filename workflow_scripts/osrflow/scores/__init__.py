"""One module an open-set score. A higher score is more unknown."""
