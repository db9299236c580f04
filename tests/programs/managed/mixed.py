"""main > call_native > native_run > native_hot, and native_run > callback > managed_hot."""

import ctypes
import sys


def managed_hot():
    state = 0
    for _ in range(50_000):
        state = (state * 1664525 + 1013904223) % 2**32


def callback(_):
    managed_hot()


def call_native():
    plugin = ctypes.CDLL(sys.argv[1])
    for _ in range(50):
        plugin.plain_run(ctypes.CFUNCTYPE(None, ctypes.c_void_p)(callback))


def main():
    call_native()
    print("done")


main()
