"""How much memory a job may use, and the refusal when it needs more."""

import re
from pathlib import Path

import psutil

from phenoloom.runtime.errors import InputError, TooLargeError

_UNITS = {"k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit(memory: str | int | None = None) -> int:
    """The bytes that `memory` names ("8GB"), or else what this process can still take."""
    if memory is None:
        return _available()
    if isinstance(memory, int):
        size = memory
    elif match := re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([kmgt])i?b?\s*", memory.lower()):
        size = int(float(match[1]) * _UNITS[match[2]])
    else:
        size = 0
    if size <= 0:
        raise InputError(f"--memory is {memory!r}. Give a size with its unit, such as 8GB.")
    return size


def require_memory(needed: float, job: str, remedy: str, memory: str | int | None = None) -> None:
    """Refuse `job` before it allocates `needed` bytes that it cannot have."""
    limit = memory_limit(memory)
    if needed > limit:
        raise TooLargeError(
            f"{job} needs about {format_bytes(needed)} of memory, and {format_bytes(limit)} "
            f"is available. {remedy}"
        )


def format_bytes(size: float) -> str:
    return f"{size / 2**30:,.1f} GB" if size >= 2**30 else f"{size / 2**20:,.1f} MB"


def _available() -> int:
    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available]
    if hasattr(process, "rlimit"):
        address_space = process.rlimit(psutil.RLIMIT_AS)[0]
        if address_space != psutil.RLIM_INFINITY:
            room.append(address_space - used.vms)
    for path in map(Path, _CONTAINER_LIMITS):
        if path.exists() and (limit := path.read_text().strip()).isdigit():
            room.append(int(limit) - used.rss)
    return max(min(room), 0)
