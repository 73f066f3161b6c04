"""The models that were trained on the page or uploaded to it."""

import time
from pathlib import Path
from typing import Any, Literal

from otalc_edge.settings import Settings
from otalc_edge.web.folder import card_path, new_name, read_card, read_cards, write_card


class Scores(Settings):
    accuracy: float
    f1_50: float
    held_out: bool
    """False if they are of footage that the model learnt from."""
    advice: tuple[str, ...] = ()
    """Why the model is not fit to use, and what to record next. Empty if it is fit."""


class Card(Settings):
    version: Literal[1] = 1
    title: str
    made_s: float
    steps: tuple[str, ...]
    prediction_ms: float
    """CPU time on this board."""
    stride_s: float
    scores: Scores | None = None


class Models:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def cards(self) -> dict[str, Card]:
        return read_cards(self._folder, Card)

    def file(self, name: str) -> Path:
        read_card(self._folder, name, Card)
        return self._folder / f"{name}.onnx"

    def add(self, model: Path, title: str, findings: dict[str, Any], scores: Scores | None = None) -> str:
        """Move in a model that has passed its check, with what the check found."""
        name = new_name()
        model.replace(self._folder / f"{name}.onnx")
        write_card(self._folder, name, Card(title=title, made_s=time.time(), scores=scores, **findings))
        return name

    def remove(self, name: str) -> None:
        self.file(name).unlink(missing_ok=True)
        card_path(self._folder, name).unlink()
