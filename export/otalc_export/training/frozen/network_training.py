"""Trains one shift network on sequences of cached grids, with a loss on every frame."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from otalc_edge.files import replacing
from otalc_export.grid.shift_network import ShiftNetwork
from otalc_export.training.frozen.sequences import SequenceSampler
from otalc_export.training.learner import rate_share
from otalc_export.training.progress import TaskProgress

_LEARNING_RATE, _WEIGHT_DECAY, _MAX_GRADIENT_NORM = 3e-3, 0.05, 2.0
_LABEL_SMOOTHING = 0.05
_FRAME_LOSS_WEIGHT = 0.3
"""Of the loss on the logits without memory. It makes each frame carry evidence of its own."""


def train_network(
    network: ShiftNetwork,
    sampler: SequenceSampler,
    *,
    batch_count: int,
    device: torch.device,
    seed: int,
    checkpoint: Path,
    progress: TaskProgress,
) -> None:
    """Leaves `network` trained, on the CPU. If an interrupted run left `checkpoint`, that is loaded instead."""
    if not checkpoint.exists():
        network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        generator = torch.Generator(device).manual_seed(seed)
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
        for batch_index in range(batch_count):
            grids, labels = (tensor.to(device) for tensor in sampler.draw_batch())
            logits, frame_logits = network(grids.float(), generator)
            loss = _compute_loss(logits, labels) + _FRAME_LOSS_WEIGHT * _compute_loss(frame_logits, labels[..., 0])
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            nn.utils.clip_grad_norm_(network.parameters(), _MAX_GRADIENT_NORM)
            optimiser.param_groups[0]["lr"] = _LEARNING_RATE * rate_share("cosine", (batch_index + 0.5) / batch_count)
            optimiser.step()
            progress(batch_index / batch_count)
        with replacing(checkpoint) as draft, draft.open("wb") as file:
            torch.save(network.state_dict(), file)
    network.cpu().load_state_dict(torch.load(checkpoint, map_location="cpu", weights_only=True))
    network.eval().requires_grad_(False)


def _compute_loss(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.cross_entropy(logits.flatten(0, -2), labels.flatten(), label_smoothing=_LABEL_SMOOTHING)
