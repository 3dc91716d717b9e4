"""The search on NVIDIA GPUs. `streaming` and `memory` work without Triton."""


class KernelError(RuntimeError):
    """A kernel did not compile or start. The plain route can still answer."""
