"""Memory is measured in a process of its own, since its peak never falls."""

import subprocess
import sys
import textwrap

PEAK = """
def peak():
    return 1024 * int(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""


def measured(code, *arguments):
    """The numbers that the code prints. It may call peak(), for the most bytes that it has had."""
    printed = subprocess.check_output([sys.executable, "-c", PEAK + textwrap.dedent(code), *arguments], text=True)
    return [float(number) for number in printed.split()]
