"""Write two equal limbs at one offset of a shared file and read them at another, until told to
stop. Keep a count of the changes seen in the file, and print how often the limbs read differed.
"""

import sys

import numba
import numpy as np

from mpisearch.kernel.jit import memory
from mpisearch.kernel.jit.compiler import entry_point, formula
from mpisearch.kernel.jit.words import from_limbs, limbs


@formula
def write_pair(address, number):
    memory.store(address, from_limbs([number, number]))


@formula
def read_pair(address):
    return tuple(limbs(memory.load(address, 2)))


def race(stop, ours, theirs, counter):
    written = last = changes = torn = 0
    while not memory.load_acquire(stop):
        written += 1
        write_pair(ours, written)
        low, high = read_pair(theirs)
        changes += low != last
        torn += low != high
        last = low
        memory.store_release(counter, changes)
    return torn


if __name__ == "__main__":
    shared = np.memmap(sys.argv[1])
    addresses = [shared.ctypes.data + int(offset) for offset in sys.argv[2:]]
    print(entry_point(race, (numba.int64,) * 4, cached=False)(*addresses))
