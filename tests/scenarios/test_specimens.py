"""The specimens behave as documented when no profiler is there."""

import pytest


@pytest.mark.parametrize("host, twins", [("strict_host", "twins"), ("strict_host32", "twins32")])
def test_twins_share_their_addresses(unprivileged, specimen, host, twins):
    output = unprivileged.shell.run(specimen(host), "-uv", "-w0", specimen(twins),
                                    env={"SPLIT_MS": 1}).stdout
    alpha, omega = (line.split()[-1] for line in output.splitlines() if "plugin_main at" in line)
    assert alpha == omega
