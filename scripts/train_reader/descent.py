"""Gradient descent on generated scenes, from the last checkpoint if there is one."""

import copy
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

import torch
from scenes import Scene
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils.data import DataLoader, IterableDataset
from tqdm import tqdm

from glyphmatch.reading.network import FrameNetwork

_STEPS_PER_CHECKPOINT = 250
_WARM_UP, _COOL_DOWN = 100, 0.45
# Generated lines leave the weights free to drift in ways that only real writing shows.
_STEPS_AVERAGED = 2000


def descend(
    network: FrameNetwork,
    batches_from: Callable[[int, FrameNetwork], Iterator[list[Scene]]],
    loss_of: Callable[[Tensor, list[Scene]], Tensor],
    steps: int,
    checkpoint: Path,
    top_rate: float,
) -> FrameNetwork:
    """The running average of the network over `steps` batches.

    `batches_from(step, learner)` runs in a second process, and starts anew at each checkpoint.
    The learner is a copy on the CPU that follows the network.
    """
    device = network.head.weight.device
    average = copy.deepcopy(network).eval()
    in_bfloat16 = device.type == "cuda" or torch.cpu.get_capabilities().get("avx512_bf16", False)
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    filters = [weight for weight in weights if weight.ndim == 4 and weight.shape[1] > 1]
    others = [weight for weight in weights if all(weight is not f for f in filters)]
    # Muon takes matrices, so it gets each filter bank as a view with a row for each filter.
    matrices = [weight.detach().permute(0, 2, 3, 1).flatten(1) for weight in filters]
    optimisers = [
        torch.optim.Muon(matrices, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0.01),
    ]
    parts, done = [network, average, *optimisers], 0
    if checkpoint.exists():
        done, states = torch.load(checkpoint, map_location=device)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    progress = tqdm(range(done, steps), checkpoint.stem, initial=done, total=steps, mininterval=30)
    recent = 0.0
    learner = copy.deepcopy(network).cpu().eval().share_memory()
    batches = _Batches(lambda step: batches_from(step, learner), done)
    loader = DataLoader(
        batches,
        None,
        num_workers=1,
        collate_fn=list,
        prefetch_factor=64,
        multiprocessing_context="fork",
    )
    for step, scenes in zip(progress, loader, strict=False):
        with torch.autocast(device.type, torch.bfloat16, in_bfloat16):
            outputs = network([scene.image for scene in scenes])[1]
        loss = loss_of(outputs.float().cpu(), scenes)
        network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 20)
        for matrix, weight in zip(matrices, filters, strict=True):
            matrix.grad = weight.grad.permute(0, 2, 3, 1).flatten(1)
        rate = top_rate * min(1, (step + 1) / _WARM_UP, 0.01 + (1 - step / steps) / _COOL_DOWN)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate
            with nullcontext() if in_bfloat16 else _WithoutBfloat16():
                optimiser.step()
        _follow(average, network, max(1 / _STEPS_AVERAGED, 10 / (step + 10)))
        _follow(learner, network, 0.02)
        recent += (loss.item() - recent) * max(0.01, 1 / (step - done + 1))
        progress.set_postfix(loss=f"{recent:.3f}", refresh=False)
        if (step + 1) % _STEPS_PER_CHECKPOINT == 0 or step + 1 == steps:
            torch.save(
                (step + 1, [part.state_dict() for part in parts]), checkpoint.with_suffix(".new")
            )
            checkpoint.with_suffix(".new").replace(checkpoint)
    return average


class _WithoutBfloat16(TorchFunctionMode):
    """Muon always works in bfloat16, which takes 17 times as long where it is emulated."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        return args[0].clone() if function is Tensor.bfloat16 else function(*args, **(kwargs or {}))


@dataclass
class _Batches(IterableDataset):
    starting_at: Callable[[int], Iterator[list[Scene]]]
    first: int

    def __iter__(self) -> Iterator[list[Scene]]:
        for step in count(self.first, _STEPS_PER_CHECKPOINT):
            yield from islice(self.starting_at(step), _STEPS_PER_CHECKPOINT)


def _follow(average: FrameNetwork, network: FrameNetwork, share: float) -> None:
    for mean, value in zip(
        average.state_dict().values(), network.state_dict().values(), strict=True
    ):
        if mean.is_floating_point():
            mean.lerp_(value.to(mean.device), share)
