"""Choosing a torch device and waiting for it."""

import re
import warnings

import torch

from glyphmatch.errors import GlyphmatchError


def resolve_device(device: str | torch.device) -> torch.device:
    """The device that a name stands for, or an error that says why it cannot be used.

    "auto" is the CPU. Jobs that may be worth a GPU ask `search.selection.choose_device`.
    """
    name = str(device)
    if name in ("cpu", "auto"):
        return torch.device("cpu")
    found = re.fullmatch(r"cuda(?::(\d+))?", name)
    if not found:
        raise GlyphmatchError(f"device must be cpu, cuda, cuda:N or auto, not {name!r}.")
    if not torch.cuda.is_available():
        raise GlyphmatchError(f"device={name} needs a CUDA GPU and torch finds none; use cpu.")
    if found[1] and int(found[1]) >= (count := torch.cuda.device_count()):
        raise GlyphmatchError(f"device={name} does not exist: the last GPU is cuda:{count - 1}.")
    try:
        # torch also finds cards that it has no code for, and cards whose memory is taken.
        with warnings.catch_warnings(action="ignore"):
            gpu = torch.device("cuda", int(found[1]) if found[1] else torch.cuda.current_device())
            torch.ones(1, device=gpu).item()
    except RuntimeError as error:
        reason = re.split(r"\n|\. ", str(error).strip())[0].rstrip(".")
        if "no kernel image" in reason:
            reason = "this build of torch does not support the card"
        raise GlyphmatchError(f"device={name} cannot be used ({reason}); use cpu.") from error
    return gpu


def synchronize(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)
