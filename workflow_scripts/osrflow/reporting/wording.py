"""The words and colours of verdicts. Only a run with a paper's data and settings judges it."""

from osrflow.metrics.verdicts import CONTRADICTED, INCONCLUSIVE, MIXED, NOT_RUN, SUPPORTED

_HERE = {SUPPORTED: "holds here", MIXED: "mixed here", CONTRADICTED: "fails here"}
_PLURALS = {"holds here": "hold here", "fails here": "fail here"}
_TONES = {
    SUPPORTED: "for",
    MIXED: "split",
    CONTRADICTED: "against",
    **dict.fromkeys(_HERE.values(), "here"),
    INCONCLUSIVE: "open",
    NOT_RUN: "absent",
}
ORDER = list(_TONES)


def verdict(outcome: str, departs: bool) -> str:
    return _HERE.get(outcome, outcome) if departs else outcome


def tone(verdict: str) -> str:
    """Its class in style.css."""
    return _TONES[verdict]


def so_many(count: int, verdict: str) -> str:
    return f"{count} {verdict if count == 1 else _PLURALS.get(verdict, verdict)}"
