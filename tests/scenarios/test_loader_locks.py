"""No hook waits for a lock of the loader that the host's own call would not take."""

import pytest

from support.verdicts import check


@pytest.mark.parametrize("flags", [[], ["-DOLD_GLIBC", "-rdynamic"]], ids=["glibc", "old_glibc"])
@pytest.mark.parametrize("scene", ["unloading", "listing"])
def test_host_ends_while_a_thread_holds_a_lock(plugprof, compile, scene, flags, bits):
    command = [compile("locks/host.c", *flags, bits=bits), scene,
               compile("locks/joining.c", shared=True, bits=bits)]

    plugprof.record(*command)
    verdict = check(plugprof, *command)

    assert (verdict.json["host_status"], verdict.findings) == (0, [])
