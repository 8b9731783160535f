"""Trains on ranks that are each on a host of their own, and times a step with and without overlap.

The hosts are network namespaces, so it needs root. This program carries their packets, late and at a limited rate.
"""

import argparse
import contextlib
import fcntl
import heapq
import os
import select
import struct
import subprocess
import sys
import time
from collections.abc import Iterator

import tenuto as tn
from tenuto import mpi, nn

TUNSETIFF, TUN_WITHOUT_HEADER = 0x400454CA, 0x1001
STEPS = 8


def train(overlaps: bool, batch: int) -> tuple[list[float], float]:
    """Each step's loss, and the median time of a step."""
    tn.manual_seed(0)
    layers = [layer for _ in range(12) for layer in (nn.Linear(512, 512), nn.LayerNorm(512), nn.GELU())]
    model = nn.Sequential(*layers, nn.Linear(512, 10))
    parameters = list(model.parameters())
    optimizer = tn.optim.SGD(parameters, lr=0.02)
    inputs = tn.randn(batch, 512)[mpi.rank() :: mpi.size()].copy()
    labels = inputs[:, :10].argmax(axis=1)
    losses, times = [], []
    for _ in range(STEPS):
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(inputs), labels)
        if overlaps:
            mpi.backward(loss, parameters)
        else:
            loss.backward()
            mpi.average_gradients(parameters)
        optimizer.step()
        times.append(time.perf_counter() - start)
        losses.append(float(mpi.all_reduce(loss, "mean")))
    return losses, sorted(times)[STEPS // 2]


@contextlib.contextmanager
def host(number: int) -> Iterator[tuple[str, int]]:
    """A namespace, and the far end of its one link."""
    name, link = f"tn{os.getpid()}-{number}", os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(link, TUNSETIFF, struct.pack("16sH", name.encode(), TUN_WITHOUT_HEADER))
    subprocess.run(["ip", "netns", "add", name], check=True)
    try:
        subprocess.run(["ip", "link", "set", name, "netns", name], check=True)
        settings = f"link set {name} name wire mtu 65000 up\nlink set lo up\naddr add 10.77.0.{number + 1}/24 dev wire"
        subprocess.run(["ip", "-n", name, "-batch", "-"], input=settings, text=True, check=True)
        yield name, link
    finally:
        os.close(link)
        subprocess.run(["ip", "netns", "delete", name], check=True)


def carry(links: list[int], job: "subprocess.Popen[str]", delay: float, bytes_a_second: float) -> int:
    """Passes packets on until the job ends, and returns how many bytes they had."""
    travelling: list[tuple[float, bytes]] = []
    free_at, carried = dict.fromkeys(links, 0.0), 0
    while job.poll() is None:
        wait = max(travelling[0][0] - time.monotonic(), 0) if travelling else 0.1
        for link in select.select(links, [], [], wait)[0]:
            packet = os.read(link, 1 << 16)
            if packet[0] >> 4 == 4 and 0 < packet[19] <= len(links):
                free_at[link] = max(free_at[link], time.monotonic()) + len(packet) / bytes_a_second
                heapq.heappush(travelling, (free_at[link] + delay, packet))
        while travelling and travelling[0][0] <= time.monotonic():
            packet = heapq.heappop(travelling)[1]
            carried += os.write(links[packet[19] - 1], packet)
    return carried


def run_ranks(options: argparse.Namespace) -> None:
    program = [sys.executable, __file__, "--batch", str(options.batch), "--as-rank"]
    # MPICH would otherwise see one machine, and use its memory.
    apart = {"MPIR_CVAR_NOLOCAL": "1", "UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "wire", "TENUTO_NUM_THREADS": "1"}
    with contextlib.ExitStack() as stack:
        names, links = zip(*(stack.enter_context(host(number)) for number in range(options.ranks)), strict=True)
        command = [word for name in names for word in (":", "-n", "1", "ip", "netns", "exec", name, *program)]
        job = subprocess.Popen(["mpirun", *command[1:]], stdout=subprocess.PIPE, text=True, env=os.environ | apart)
        carried = carry(list(links), job, options.delay / 1e3, options.rate * 1e6 / 8)
    rows = [list(map(float, line.split())) for line in job.communicate()[0].splitlines()]
    if job.returncode:
        sys.exit("the job failed")
    alone, _ = train(False, options.batch)
    print(f"{carried / 1e6:.0f} MB crossed the links. One rank's loss went from {alone[0]:.4f} to {alone[-1]:.4f}.")
    for name, (seconds, *losses) in zip(["after the pass", "during the pass"], rows, strict=True):
        gap = max(abs(ours - right) for ours, right in zip(losses, alone, strict=True))
        print(f"Averaging {name}: {1e3 * seconds:.0f} ms a step, and losses within {gap:.1e} of one rank's")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=4)
    parser.add_argument("--batch", type=int, default=4096, help="of all the ranks together")
    parser.add_argument("--delay", type=float, default=1, help="in milliseconds, each way")
    parser.add_argument("--rate", type=float, default=500, help="of each link, in Mbit/s")
    parser.add_argument("--as-rank", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.as_rank:
        run_ranks(options)
        return
    for overlaps in (False, True):
        losses, seconds = train(overlaps, options.batch)
        if mpi.rank() == 0:
            print(seconds, *losses)


if __name__ == "__main__":
    main()
