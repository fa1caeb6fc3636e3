"""Isolate training from the caller's torch settings and random state, and those from training."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any

import torch
from threadpoolctl import ThreadpoolController
from torch.utils._python_dispatch import TorchDispatchMode

# In older versions of torch these draws take no generator, but filling an empty tensor does.
_FILLS: dict[str, Any] = {
    "rand_like": torch.Tensor.uniform_,
    "randn_like": torch.Tensor.normal_,
    "randint_like": torch.Tensor.random_,
}


@contextmanager
def isolated_settings() -> Iterator[None]:
    """Gradients on, full precision, the CPU and one core: for this thread alone, whatever the caller has set.

    The matrices are too small to gain from more cores.
    """
    # `torch.set_num_threads` would also reach threads that start later. A thread takes torch's count at its
    # first use of it, which would undo a limit set before.
    torch.get_num_threads()
    # A device's context slows every call, so it is entered only to undo another.
    on_cpu = nullcontext() if torch.empty(0).device.type == "cpu" else torch.device("cpu")
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast("cpu", enabled=False),
        on_cpu,
        _openmp().limit(limits=1),
    ):
        yield


class UsingGenerator(TorchDispatchMode):
    """Within it, this thread's dropout and other random operations use `generator`, not the global one."""

    def __init__(self, generator: torch.Generator) -> None:
        super().__init__()
        self._generator = generator

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        has_generator = any(isinstance(value, torch.Generator) for value in (*args, *kwargs.values()))
        if not has_generator and _takes_generator(func.overloadpacket):
            return func.overloadpacket(*args, **{**kwargs, "generator": self._generator})
        if not has_generator and (fill := _FILLS.get(func.overloadpacket.__name__)):
            return fill(torch.empty_like(args[0], **kwargs), *args[1:], generator=self._generator)
        return func(*args, **kwargs)


@cache
def _takes_generator(operation: Any) -> bool:
    """Whether any overload of this torch operation has a `generator` argument."""
    schemas = [getattr(operation, overload)._schema for overload in operation.overloads()]
    return any(argument.name == "generator" for schema in schemas for argument in schema.arguments)


@cache
def _openmp() -> Any:
    """The controller of the OpenMP thread pools, which is slow to build."""
    return ThreadpoolController().select(user_api="openmp")
