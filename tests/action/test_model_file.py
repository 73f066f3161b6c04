"""Released model formats keep opening. The demo's model is a file of format 1."""

from importlib.resources import files

import onnx

from otalc_edge.action.model_file import read_model_info, rewrite_model_info
from otalc_edge.action.preprocess import FULL_AREA
from otalc_edge.cleaning.settings import CalibrationSettings

FORMAT_1_MODEL = files("otalc_edge.demo") / "station.onnx"


def test_a_format_1_model_opens_and_is_rewritten_whole_as_format_2(tmp_path):
    info = read_model_info(FORMAT_1_MODEL)
    assert (info.version, info.framing.area, info.cleaner.calibration) == (1, FULL_AREA, CalibrationSettings())
    rewrite_model_info(FORMAT_1_MODEL, info, tmp_path / "copy.onnx")
    assert read_model_info(tmp_path / "copy.onnx") == info.model_copy(update={"version": 2})
    assert onnx.load(tmp_path / "copy.onnx").graph == onnx.load(FORMAT_1_MODEL).graph
