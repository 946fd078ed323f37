"""Which files make up a data set. Planning uses these too, so they import no NumPy."""
