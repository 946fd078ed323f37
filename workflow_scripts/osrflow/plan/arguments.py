"""Catches what Snakemake would drop or change as it reads its command line."""

from osrflow.errors import UserError
from osrflow.plan.schema import TEXT_KEYS

_SPELLINGS = {"--config": ("--config", "-C"), "--configfile": ("--configfile", "--configfiles")}


def _as_snakemake_reads(value: str) -> str:
    for number in (int, float):
        try:
            return str(number(value))
        except ValueError:
            continue
    return value


def check_arguments(arguments: list[str]) -> None:
    pairs = [argument.partition("=")[::2] for argument in arguments]
    for flag, spellings in _SPELLINGS.items():
        if sum(key in spellings for key, _ in pairs) > 1:
            raise UserError(
                f"{flag} is given twice, and Snakemake keeps only the last. "
                f"Put all its values after one {flag}."
            )
    for key, value in pairs:
        if key in TEXT_KEYS and (read := _as_snakemake_reads(value)) != value:
            raise UserError(
                f"{key}: Snakemake reads {value} as the number {read}. Write \"{key}='{value}'\"."
            )
