"""Turns sources into uint8 arrays that jobs memory-map, and splits them."""
