"""How much of a GPU's memory the search may take."""

import torch

_MOST_SCRATCH = 1 << 30
# The rows, their int8 copy for the tensor cores, and room to search and to grow.
_NEEDED_PER_STORED_BYTE = 3


def free_bytes(device: torch.device) -> int:
    """What torch could still allocate, counting its cache and the process's limit."""
    unclaimed, total = torch.cuda.mem_get_info(device)
    allowed = int(total * torch.cuda.get_per_process_memory_fraction(device))
    reachable = min(allowed, unclaimed + torch.cuda.memory_reserved(device))
    return max(0, reachable - torch.cuda.memory_allocated(device))


def scratch_bytes(device: torch.device) -> int:
    """The room for one block's temporaries."""
    return min(_MOST_SCRATCH, free_bytes(device) // 4)


def has_room(size: int, device: torch.device) -> bool:
    """Whether `size` more bytes leave as many free."""
    return 2 * size <= free_bytes(device)


def storage_device(size: int, device: torch.device, held: int = 0) -> torch.device:
    """`device`, or the host if `size` bytes of rows would crowd it. `held` are there already."""
    if device.type != "cuda" or _NEEDED_PER_STORED_BYTE * size <= free_bytes(device) + held:
        return device
    return torch.device("cpu")
