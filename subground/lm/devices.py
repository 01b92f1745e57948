"""Where a model runs, and in which precision."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Literal, get_args

import torch

from subground.errors import SubgroundError
from subground.lm.settings import Dtype


def resolve_device(device: str = "auto") -> torch.device:
    """CUDA, else Apple silicon, else the CPU; or the device that is named, if this machine has it."""
    counts = {"cuda": torch.cuda.device_count(), "mps": torch.mps.device_count(), "cpu": 1}
    present = [kind for kind, count in counts.items() if count]
    named = [f"{kind}:{index}" for kind in present for index in range(counts[kind])]
    if device == "auto":
        return torch.device(present[0])
    if str(device) not in present + named:
        raise SubgroundError(f"This machine has no device {device!r}. Use one of: auto, {', '.join(present)}.")
    return torch.device(device)


def resolve_dtype(dtype: str = "auto", device: str = "auto") -> Literal["float32", "bfloat16"]:
    """The precision that `dtype` stands for on this machine. A cached score's key holds this, never "auto".

    "auto" is bfloat16 only where the hardware multiplies it natively: emulated, it is slower than float32.
    """
    name = str(dtype).removeprefix("torch.")
    if name not in get_args(Dtype):
        raise SubgroundError(f"Unknown dtype {dtype!r}. Use one of: {', '.join(get_args(Dtype))}.")
    if name == "bfloat16" or (name == "auto" and _has_native_bfloat16(resolve_device(device))):
        return "bfloat16"
    return "float32"


def _has_native_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and has_onednn(torch.bfloat16)


@cache
def has_onednn(dtype: torch.dtype) -> bool:
    """Whether oneDNN has x86 kernels for `dtype` that this CPU runs natively."""
    features = torch.cpu.get_capabilities()
    if not (torch.backends.mkldnn.is_available() and features.get("avx2")):
        return False
    return dtype == torch.float32 or bool(features["avx512_bf16"] and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16)


def release_memory() -> None:
    """Hand freed memory back to the system: glibc and CUDA's allocator keep it, by the gigabyte after a fine-tune."""
    torch.cuda.empty_cache()
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def on_out_of_memory(message: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if is_out_of_memory(error):
            raise SubgroundError(message) from None
        raise


def is_out_of_memory(error: BaseException) -> bool:
    # Only CUDA's allocator raises a type of its own.
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(
        words in str(error) for words in ("out of memory", "can't allocate memory", "not enough memory")
    )
