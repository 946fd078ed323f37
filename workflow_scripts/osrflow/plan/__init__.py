"""Turns the config into jobs. Imports only the standard library and Snakemake's dependencies."""
