"""Open-set recognition studies, from raw images to a report and a model."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from osrflow.recognition.recognizer import Recognizer as Recognizer

__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    """`Recognizer` needs torch, which the process that runs Snakemake may lack."""
    if name != "Recognizer":
        raise AttributeError(name)
    from osrflow.recognition.recognizer import Recognizer

    return Recognizer
