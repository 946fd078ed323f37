"""One loop, and the methods and regularizers that it runs."""
