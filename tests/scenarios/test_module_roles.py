"""Which libraries count as plugins, where libc has loaded them for itself."""

from pathlib import Path

import pytest

from support.verdicts import check

HELPERS = {"KOI8-R.so", "libnss_compat.so.2", "libgcc_s.so.1"}


def plugins(verdict):
    return {Path(plugin["path"]).name for plugin in verdict.json["plugins"]}


def test_helpers_that_a_plugin_makes_libc_load_are_no_plugins(plugprof, compile):
    plugin = compile("loading/libc_helpers.c", shared=True)

    verdict = check(plugprof, compile("loading/host.c"), plugin, "run", "close")

    assert plugins(verdict) == {plugin.name}
    assert not verdict.findings, verdict.text


@pytest.mark.parametrize("helper", sorted(HELPERS))
def test_helper_is_a_plugin_if_it_is_named(plugprof, compile, helper):
    verdict = check(plugprof, "--plugin", helper, compile("loading/libc_helpers.c"), status=None)

    assert plugins(verdict) == {helper}


def test_name_service_outside_the_systems_folder_is_a_plugin(plugprof, compile, tmp_path):
    service = compile("loading/libc_helpers.c", "-DSERVICE", shared=True, name="libnss_mine.so.2")

    verdict = check(plugprof, compile("loading/libc_helpers.c"), env={"LD_LIBRARY_PATH": tmp_path})

    assert plugins(verdict) == {service.name}
