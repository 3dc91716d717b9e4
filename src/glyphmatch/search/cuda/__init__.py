"""The search on NVIDIA GPUs. Only `route` and the kernels under it import Triton."""


class KernelError(RuntimeError):
    """A kernel did not compile or start. The plain route can still answer."""
