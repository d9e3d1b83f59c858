"""The names of the processors, for the record of an experiment."""

from __future__ import annotations

import platform
import re
import subprocess
import sys
from pathlib import Path

from mpisearch.cluster.start import world

# A virtual machine may give many generations one name. ARM gives numbers only.
_MODEL_NUMBERS = "cpu family", "model", "CPU implementer", "CPU part"


def processor_name() -> str:
    if sys.platform == "darwin":
        command = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
        name = subprocess.run(command, capture_output=True, text=True).stdout.strip()
        return name or platform.machine()
    info = Path("/proc/cpuinfo")
    return processor_in(info.read_text(errors="replace") if info.exists() else "")


def processor_in(cpuinfo: str) -> str:
    first_core = dict(reversed(re.findall(r"^(.+?)[ \t]*: *(.+)$", cpuinfo, re.MULTILINE)))
    name = first_core.get("model name") or first_core.get("cpu") or platform.machine()
    numbers = [
        f"{key.split()[-1]} {first_core[key]}" for key in _MODEL_NUMBERS if key in first_core
    ]
    return " ".join(name.split()) + (f" ({', '.join(numbers)})" if numbers else "")


def gather_processors() -> list[str]:
    """Each kind in the job, with rank 0's first."""
    joined = world.join()
    first, *others = joined.gather(processor_name) if joined else [processor_name()]
    return [first, *sorted(set(others) - {first})]
