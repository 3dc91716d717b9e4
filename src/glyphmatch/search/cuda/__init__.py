"""The search on NVIDIA GPUs. `streaming` and `memory` work without Triton."""
