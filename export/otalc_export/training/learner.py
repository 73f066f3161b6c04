"""Fits the network to batches of clips."""

import copy
import math
from collections.abc import Callable
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

from otalc_edge.arrays import Image
from otalc_edge.errors import ModelError
from otalc_edge.files import replacing
from otalc_export.network import Tsm
from otalc_export.training.recipe import Recipe
from otalc_export.training.sampling import Clips
from otalc_export.training.start import frozen_blocks

WARM_UP_SHARE = 0.1
LARGEST_GRADIENT = 20.0
CACHED_FRAMES = 8


def rate_share(schedule: str, progress: float) -> float:
    """The learning rate, as a share of its peak, when a stage is this far through."""
    if schedule == "tenths":
        return 0.1 ** ((progress >= 0.6) + (progress >= 0.8))
    return min(progress / WARM_UP_SHARE, (1 + math.cos(math.pi * progress)) / 2)


def select_device() -> torch.device:
    """A GPU if there is one, set to give reproducible results."""
    torch.backends.cudnn.deterministic = True
    return torch.device("cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu")


class Learner:
    """Owns the network while it learns. `done` counts the batches so far."""

    def __init__(self, network: Tsm, recipe: Recipe, seed: int) -> None:
        self.device = select_device()
        self.bfloat16 = _has_bfloat16(self.device)
        self.done = 0
        self._network, self._recipe, self._seed = network, recipe, seed
        self._frozen = frozen_blocks(recipe, network.architecture)
        self._front = _with_batch_norms_folded(network) if self._frozen else network
        for module in self._network.train(), self._front:
            module.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if self._frozen:
            for part in network.stem, network.blocks[: self._frozen]:
                part.requires_grad_(False)
        if recipe.frozen_batch_norm:
            for unit in network.units():
                unit.bn.eval().requires_grad_(False)
        self._weights = [weight for weight in network.parameters() if weight.requires_grad]
        self._optimiser = (
            torch.optim.AdamW(self._weights, weight_decay=recipe.weight_decay, fused=True)
            if recipe.optimiser == "adamw"
            else torch.optim.SGD(self._weights, momentum=0.9, weight_decay=recipe.weight_decay)
        )

    def learn(self, clips: Clips, rate: float) -> None:
        """One step, on each clip's mean logits. So a frame that does not show its step need not be learnt by rote."""
        torch.manual_seed(self._seed << 32 | self.done)
        logits = self._network.head(self._network.dropout(self._features(clips.pictures, self._network)))
        targets = torch.from_numpy(clips.classes).to(self.device)
        loss = functional.cross_entropy(logits.mean(1), targets, label_smoothing=self._recipe.label_smoothing)
        if not loss.isfinite():
            raise ModelError(f"Training diverged at batch {self.done + 1}. Lower learning_rate in the recipe.")
        self._optimiser.zero_grad()
        torch.autograd.backward(loss)
        if self._recipe.optimiser == "sgd":  # AdamW's steps are bounded already.
            nn.utils.clip_grad_norm_(self._weights, LARGEST_GRADIENT)
        self._optimiser.param_groups[0]["lr"] = rate
        self._optimiser.step()
        self.done += 1

    def save(self, path: Path) -> None:
        state = {"done": self.done, "network": self._network.state_dict(), "optimiser": self._optimiser.state_dict()}
        with replacing(path) as draft, draft.open("wb") as file:
            torch.save(state, file)

    def resume(self, path: Path) -> None:
        state = torch.load(path, map_location=self.device, weights_only=True)
        self._network.load_state_dict(state["network"])
        self._optimiser.load_state_dict(state["optimiser"])
        self.done = state["done"]

    def feature_reader(self) -> Callable[[Image], torch.Tensor]:
        """Gives the features of clips, on the CPU, as the network would now if deployed."""
        folded = _with_batch_norms_folded(self._network)
        return lambda clips: self._features(clips, folded).cpu()

    def _features(self, clips: Image, network: Tsm) -> torch.Tensor:
        """Clips × frames × channels."""
        videos, count = torch.from_numpy(clips).to(self.device).permute(0, 1, 4, 2, 3), len(clips)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16):
            x = self._run_frozen(videos) if self._frozen else network.run_stem(videos.flatten(0, 1))
            x = network.run_blocks(x, count, start=self._frozen)
            # Unlike `mean`, pooling hands back a channels_last gradient, which the batch norm takes far faster.
            return functional.avg_pool2d(x, x.shape[2:]).float().reshape(count, -1, x.shape[1])

    def _run_frozen(self, videos: torch.Tensor) -> torch.Tensor:
        """A few frames at a time, the first blocks' large maps stay in a CPU's cache, which halves their cost."""
        front, (count, frames) = self._front, videos.shape[:2]
        parts = torch.split(videos, max(1, CACHED_FRAMES // frames) if self.device.type == "cpu" else count)
        return torch.cat([front.run_blocks(front.run_stem(p.flatten(0, 1)), len(p), stop=self._frozen) for p in parts])


def _has_bfloat16(device: torch.device) -> bool:
    """Where it is only emulated, it is slower than fp32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def _with_batch_norms_folded(network: Tsm) -> Tsm:
    """A copy for blocks that do not learn. Each pass saved over their maps counts."""
    folded = copy.deepcopy(network).eval()
    for unit in folded.units():
        unit.conv = nn.utils.fuse_conv_bn_eval(unit.conv, unit.bn)
        unit.add_module("bn", nn.Identity())
    return folded.requires_grad_(False)
