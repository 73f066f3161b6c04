"""The directory that holds a run's caches and checkpoints until its model is written."""

import hashlib
import shutil
from importlib.metadata import version
from pathlib import Path

from otalc_edge.action.model_file import ModelInfo
from otalc_export.training.config import TrainingConfig


def locate_workspace(output: Path) -> Path:
    return output.with_name(f".{output.name}.training")


def open_workspace(output: Path, config: TrainingConfig, info: ModelInfo) -> Path:
    """What an interrupted run left is kept only if it had the same input files and options."""
    inputs = [path for recording in config.recordings for path in recording.sources]
    inputs += [path for path in (config.checkpoint, Path(config.weights or "")) if path and path.is_file()]
    files = [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in inputs]
    options = config.recordings, config.recipe, config.weights, config.seed, config.quick, info
    fingerprint = hashlib.sha256(repr((version("otalc-edge"), files, options)).encode()).hexdigest()
    directory = locate_workspace(output)
    if not (directory / fingerprint).exists():
        if directory.exists():
            shutil.rmtree(directory)
        directory.mkdir()
        (directory / fingerprint).touch()
    return directory
