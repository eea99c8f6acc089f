"""Measures contenders one after another, each in a fresh process, and prints them side by side."""

import multiprocessing
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def best_time(job: Callable, repeats: int = 3):
    """The least wall time of `job()` in seconds, and its result."""
    best = float("inf")
    for _ in range(repeats):
        result = None  # Two results at once would raise the peak memory.
        started = time.perf_counter()
        result = job()
        best = min(best, time.perf_counter() - started)
    return best, result


def isolated(job: Callable, *arguments):
    """The result of `job(*arguments)` in a new process, and that process's peak memory in MB."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as executor:
        return executor.submit(_with_peak_memory, job, *arguments).result()


def _with_peak_memory(job, *arguments):
    result = job(*arguments)
    unit = 2**20 if sys.platform == "darwin" else 2**10
    own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if (status := Path("/proc/self/status")).exists():  # Linux's ru_maxrss includes the parent's.
        own = int(status.read_text().split("VmHWM:")[1].split()[0])
    return result, max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) / unit


def timed_command(*arguments, environment=None):
    """The seconds and peak memory in MB of one `phenoloom` command, from start to exit."""
    return isolated(_time_command, [str(argument) for argument in arguments], environment)


def _time_command(arguments, environment):
    command = [sys.executable, "-m", "phenoloom", *arguments]
    seconds, finished = best_time(
        lambda: subprocess.run(command, capture_output=True, text=True, env=environment), 1
    )
    if finished.returncode:
        raise RuntimeError(f"phenoloom {' '.join(arguments)} failed:\n{finished.stderr}")
    return seconds


def print_table(title: str, rows: list[dict]) -> None:
    """Print rows as a Markdown table."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = [columns, ["---"] * len(columns)]
    lines += [[_cell(row.get(name, "")) for name in columns] for row in rows]
    print(f"\n### {title}\n")
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), flush=True)


def _cell(value) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)
