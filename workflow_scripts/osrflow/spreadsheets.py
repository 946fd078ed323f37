"""Keeps a user's text from becoming a formula when a CSV is opened."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def inert(cell: object, prefix: str = "'") -> object:
    return prefix + cell if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
