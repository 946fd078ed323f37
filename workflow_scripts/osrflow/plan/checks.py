"""Checks that turn a config value into what the user meant, or say in one line why they cannot.

All accept text: Snakemake passes nested `--config` values as strings, and YAML reads 1e-3 as one.
"""

import math
import re
from collections.abc import Callable, Collection, Mapping
from difflib import get_close_matches
from typing import Any

from osrflow.errors import UserError

Check = Callable[[Any, str], Any]

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NOTHING = {"", "null", "none", "~"}
_NAME = re.compile(r"\w[\w .+-]{0,79}(?<![ .])")
_CHOICES_SHOWN = 12
_LONGEST_LIST = 20_000


def child(key: str, name: object) -> str:
    return f"{key}.{name}" if key else str(name)


def is_null(value: Any) -> bool:
    return value in (None, "", "~", "null", "Null", "NULL")


def with_nulls(value: Any) -> Any:
    """Make `key: null` mean in --config what it means in a file. A list's entries stay text."""
    if isinstance(value, Mapping):
        return {key: None if is_null(inner) else with_nulls(inner) for key, inner in value.items()}
    return list(map(with_nulls, value)) if isinstance(value, list) else value


def nearest(name: object, valid: Collection[str]) -> str:
    by_lower_case = {option.lower(): option for option in valid}
    return by_lower_case[get_close_matches(str(name).lower(), by_lower_case, 1, cutoff=0)[0]]


def require_member(name: object, valid: Collection[str], key: str, what: str) -> None:
    if not valid:
        raise UserError(f"{key}: unknown {what} {name!r}. The config has none.")
    if name not in valid:
        choices = f" The choices are {', '.join(valid)}." if len(valid) <= _CHOICES_SHOWN else ""
        raise UserError(
            f"{key}: unknown {what} {name!r}. Did you mean {nearest(name, valid)!r}?{choices}"
        )


def _mismatch(key: str, value: Any, wanted: str) -> UserError:
    return UserError(
        f"{key}: expected {wanted}, but got {'nothing' if value is None else repr(value)}."
    )


def number(
    low: float = 0,
    high: float = math.inf,
    *,
    open_low: bool = False,
    whole: bool = False,
    closed_high: bool = False,
) -> Check:
    """A number from `low` up to, but not including, `high`. Whole numbers include `high`."""
    closed_high = closed_high or whole
    bounds = [f" {'above' if open_low else 'of at least'} {low:,}"] * (low > -math.inf)
    bounds += [f" {'at most' if closed_high else 'below'} {high:,}"] * (high < math.inf)
    wanted = f"a {'whole ' if whole else ''}number{' and'.join(bounds)}"

    def check(value: Any, key: str) -> float:
        try:
            parsed = float(str(value))
        except ValueError:
            raise _mismatch(key, value, wanted) from None
        above = parsed > low if open_low else parsed >= low
        below = parsed <= high if closed_high else parsed < high
        if not (above and below and (parsed.is_integer() or not whole)):
            raise _mismatch(key, value, wanted)
        return int(parsed) if whole else parsed

    return check


def integer(low: int, high: int) -> Check:
    return number(low, high, whole=True)


def boolean(value: Any, key: str) -> bool:
    truth = (_TRUTH | {"1": True, "0": False}).get(str(value).strip().lower())
    if truth is None:
        raise _mismatch(key, value, "true or false")
    return truth


def text(value: Any, key: str) -> str:
    if (
        isinstance(value, bool)
        or not isinstance(value, str | int | float)
        or not str(value).strip()
    ):
        raise _mismatch(key, value, "text")
    return str(value).strip()


def name(value: Any, key: str) -> str:
    if not _NAME.fullmatch(result := text(value, key)):
        raise _mismatch(key, value, "a name of up to 80 letters, digits, spaces and _ . + -")
    return result


def choice(*options: str) -> Check:
    def check(value: Any, key: str) -> str:
        require_member(chosen := text(value, key).lower(), options, key, "value")
        return chosen

    return check


def optional(inner: Check) -> Check:
    return lambda value, key: None if str(value).strip().lower() in _NOTHING else inner(value, key)


def auto_or(inner: Check) -> Check:
    def check(value: Any, key: str) -> Any:
        if str(value).strip().lower() == "auto":
            return "auto"
        try:
            return inner(value, key)
        except UserError as error:
            raise UserError(str(error).replace(": expected ", ": expected auto or ", 1)) from None

    return check


def list_of(item: Check, *, may_be_empty: bool = False, most: int = _LONGEST_LIST) -> Check:
    """A list without repeats. One value, or text with commas, stands for a list."""

    def check(value: Any, key: str) -> list[Any]:
        if not isinstance(value, list):
            value = value.split(",") if isinstance(value, str) else [] if value is None else [value]
        if not value and not may_be_empty:
            raise _mismatch(key, value, "at least one entry")
        if len(value) > most:
            raise UserError(f"{key}: expected at most {most:,} entries, but got {len(value):,}.")
        items = {}  # by their spelling, since an item may be a list
        for entry in value:
            checked = item(entry, key)
            if repr(checked) in items:
                raise UserError(f"{key}: {entry!r} is listed twice.")
            items[repr(checked)] = checked
        return list(items.values())

    return check


def mapping(value: Any, key: str) -> Mapping[Any, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise _mismatch(key, value, "keys with values")
    return value or {}


def table(fields: Mapping[str, Check], required: Collection[str] = ()) -> Check:
    def check(value: Any, key: str) -> dict[str, Any]:
        entries = mapping(value, key)
        for field in entries:
            if field not in fields:
                suggestion = child(key, nearest(field, fields))
                raise UserError(f"{child(key, field)}: unknown key. Did you mean {suggestion}?")
        for field in required:
            if field not in entries:
                raise UserError(f"{child(key, field)}: this key is missing.")
        return {field: fields[field](entry, child(key, field)) for field, entry in entries.items()}

    return check


def named(item: Check) -> Check:
    return lambda value, key: {
        name(field, key): item(entry, child(key, field))
        for field, entry in mapping(value, key).items()
    }
