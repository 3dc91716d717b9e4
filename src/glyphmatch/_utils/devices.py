"""Choosing a torch device and waiting for it."""

import re

import torch

from glyphmatch.errors import GlyphmatchError


def resolve_device(device: str | torch.device) -> torch.device:
    """The device that a name stands for. Only "auto" may fall back to the CPU."""
    name = str(device)
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return torch.device("cpu")
    found = re.fullmatch(r"cuda(?::(\d+))?", name)
    if not found:
        raise GlyphmatchError(f"device must be cpu, cuda, cuda:N or auto, not {name!r}.")
    if not torch.cuda.is_available():
        raise GlyphmatchError(f"device={name} needs a CUDA GPU and torch finds none; use cpu.")
    number = int(found[1]) if found[1] else torch.cuda.current_device()
    if number >= (count := torch.cuda.device_count()):
        raise GlyphmatchError(f"device={name} does not exist: the last GPU is cuda:{count - 1}.")
    return torch.device("cuda", number)


def synchronize(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)
