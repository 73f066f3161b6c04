"""Runs a model file over held-out spans, as the live loop would."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from otalc_edge.action.classifier import GatedWindow
from otalc_edge.action.model_file import read_model_info
from otalc_edge.cleaning.replay import Predictions
from otalc_edge.engine import EngineSettings, open_session
from otalc_export.training.frame_cache import LabelledSpan
from otalc_export.training.progress import TaskProgress, map_in_threads


def predict_spans(model: Path, spans: Sequence[LabelledSpan], progress: TaskProgress) -> list[Predictions]:
    """Through the deployed graph and its gate."""
    info = read_model_info(model)
    session = open_session(model, EngineSettings(provider="cpu" if info.precision == "int8" else "auto"))

    def predict_span(span: LabelledSpan, report: TaskProgress) -> Predictions:
        window, rows = GatedWindow(session, info), []
        for index, image in enumerate(span.read_inputs(info.framing)):
            if (logits := window.push(image)) is not None:
                rows.append(logits)
            report(index / len(span.strides))
        return Predictions(span.cache.times_s[span.strides[info.frames - 1 :]], np.array(rows), span.segments)

    return map_in_threads(predict_span, spans, progress)
