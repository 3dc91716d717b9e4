"""A pytest plugin that gives torch a `cuda:0` with no GPU.

    GLYPHMATCH_TEST_DATA= pytest -p standin_gpu -m "cuda and not real_gpu"

Its tensors are CUDA tensors to torch, and hold host data. It raises where a card would (mixed
devices, `.numpy()`, CPU generators, integer products) and fills `empty` with junk. It needs torch's
CUDA build. It runs no Triton kernel, and says nothing of speed, memory, streams or rounding.
"""

import warnings
from functools import partial
from types import SimpleNamespace

import torch
from torch.utils._pytree import tree_leaves, tree_map

GPU = torch.device("cuda", 0)
FREE_BYTES = 1 << 30

_INDEXING = {"index", "index_put_", "index_put", "_index_put_impl_"}
_TAKE_HOST_SCALARS = {"fill_", "masked_fill_", "where", "floor_divide"}
_FLOATS_ONLY = {"mm", "bmm", "addmm", "addmm_", "baddbmm", "mv", "dot", "convolution"}


class OnCard(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host):
        with torch.inference_mode(host.is_inference()):
            made = torch.Tensor._make_wrapper_subclass(
                cls, host.shape, host.stride(), host.storage_offset(), dtype=host.dtype, device=GPU
            )
        made.host = host
        return made

    def __repr__(self):
        return f"OnCard({self.host!r})"

    def __format__(self, spec):
        return format(self.cpu(), spec)

    def __reduce_ex__(self, protocol):
        return OnCard, (self.host,)

    def __deepcopy__(self, memo):
        return self.clone()

    def tolist(self):
        return self.cpu().tolist()

    def data_ptr(self):
        return self.host.data_ptr()

    def numpy(self, *, force=False):
        if not force:
            raise TypeError("can't convert cuda:0 device type tensor to numpy.")
        return self.cpu().numpy()

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        return _run(op, *args, **(kwargs or {}))


def _host(value):
    return value.host if isinstance(value, OnCard) else value


def _refuse_what_a_card_would(op, tensors, args, kwargs):
    name = op.overloadpacket.__name__
    hosts = [tensor for tensor in tensors if not isinstance(tensor, OnCard)]
    if name in _INDEXING:  # Indices, and a single value, may be on the host.
        values = [value for value in args[2:3] if isinstance(value, torch.Tensor) and value.ndim]
        is_mixed = not all(isinstance(tensor, OnCard) for tensor in (args[0], *values))
    else:
        takes_scalars = torch.Tag.pointwise in op.tags or name in _TAKE_HOST_SCALARS
        written = kwargs.get("out", args[0] if name.endswith("_") else None)
        is_mixed = name != "copy_" and any(
            tensor.ndim or not takes_scalars or tensor is written for tensor in hosts
        )
    if is_mixed:
        raise RuntimeError(f"{op}: expected all tensors on one device, found cuda:0 and cpu")
    if kwargs.get("generator") is not None:
        raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
    if name in _FLOATS_ONLY and not tensors[0].is_floating_point():
        raise NotImplementedError(f'"{name}_cuda" not implemented for {tensors[0].dtype}')


def _run(op, *args, **kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    _refuse_what_a_card_would(op, tensors, args, kwargs)
    target = kwargs.get("device")
    if target is not None:
        kwargs["device"] = torch.device("cpu")
    result = op(*tree_map(_host, args), **tree_map(_host, kwargs))
    if "empty" in op.overloadpacket.__name__:
        result.untyped_storage().fill_(0xA5)
    if target is not None and target.type == "cpu":
        return result
    written = {id(_host(tensor)): tensor for tensor in tensors if op._schema.is_mutable}

    def on_card(value):
        if not isinstance(value, torch.Tensor):
            return value
        tensor = written[id(value)] if id(value) in written else OnCard(value)
        assert tensor.shape == value.shape, f"the stand-in cannot resize in {op}"
        return tensor

    return tree_map(on_card, result)


_library = torch.library.Library("aten", "IMPL")


def pytest_configure():
    from glyphmatch.search import selection

    aten = torch.ops.aten
    factories = (
        *(aten.empty.memory_format, aten.empty_strided.default, aten.linspace.default),
        *(aten.arange.default, aten.arange.start, aten.arange.start_step),
        *(aten.eye.default, aten.eye.m, aten.triu_indices.default),
    )
    with warnings.catch_warnings(action="ignore"):
        for factory in factories:
            _library.impl(factory, partial(_run, factory), "CUDA")
    torch._C._ensureCUDADeviceGuardSet()
    torch._C._set_only_lift_cpu_tensors(True)
    # Otherwise `Module.to` would put our tensors' insides into plain parameters.
    torch.__future__.set_overwrite_module_params_on_conversion(True)
    torch.backends.cudnn.enabled = False
    card = SimpleNamespace(major=9, minor=0, multi_processor_count=132, name="stand-in")
    answers = {
        "_lazy_init": None,
        "_exchange_device": -1,
        "_maybe_exchange_device": -1,
        "is_available": True,
        "is_bf16_supported": True,
        "device_count": 1,
        "current_device": 0,
        "synchronize": None,
        "mem_get_info": (FREE_BYTES, FREE_BYTES),
        "memory_reserved": 0,
        "memory_allocated": 0,
        "get_per_process_memory_fraction": 1.0,
        "get_device_properties": card,
        "get_device_name": card.name,
        "get_device_capability": (card.major, card.minor),
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, partial(lambda answer, *_, **__: answer, answer))
    fast_route = selection._fast_route
    selection._fast_route = lambda on: selection.PlainRoute if on == GPU else fast_route(on)
