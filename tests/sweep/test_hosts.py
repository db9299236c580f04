"""`check` on Debian's plugins, in their real hosts. known.supp explains each error or warning."""

import glob
import sys
import wave
from pathlib import Path

import pytest

from support.programs import need
from support.servers import Nginx, Postgres, unpacked

STRICT = ["check", "--strict", "--suppressions", Path(__file__).resolve().with_name("known.supp")]
LV2_PLUGINS = [
    *(f"http://drobilla.net/plugins/mda/{name}" for name in ("Ambience", "DubDelay", "Piano")),
    *(f"http://plugin.org.uk/swh-plugins/{name}" for name in ("amp", "dj_eq", "plate"))]
LADSPA_PLUGINS = [("amp.so", "amp_mono", 2), ("delay.so", "delay_5s", 0.1, 0.5),
                  ("filter.so", "lpf", 500), ("plate_1423.so", "plate", 2, 0.5, 0.5)]


@pytest.fixture
def check(plugprof):
    def run(*command, **options):
        assert "verdict: no findings" in plugprof.run(*STRICT, "--", *command, **options).stderr
    return run


@pytest.mark.parametrize("uri", LV2_PLUGINS)
def test_lv2(check, uri):
    check(need("lv2bench"), "-n", 48000, uri)


@pytest.mark.parametrize("plugin", LADSPA_PLUGINS, ids=lambda plugin: plugin[1])
def test_ladspa(check, tmp_path, plugin):
    with wave.open(str(tmp_path / "in.wav"), "wb") as sound:
        sound.setparams((1, 2, 48000, 0, "NONE", ""))
        sound.writeframes(bytes(96000))
    check(need("applyplugin"), "in.wav", "out.wav", *plugin, env={"LADSPA_PATH": "/usr/lib/ladspa"})


def test_vulkan(check, specimen):
    check(specimen("vulkan_cycle"), 3, env={
        "VK_ICD_FILENAMES": glob.glob("/usr/share/vulkan/icd.d/lvp_icd*64*.json")[0],
        "MESA_SHADER_CACHE_DISABLE": "true"})


@pytest.mark.parametrize("source", ["videotestsrc ! videoconvert", "audiotestsrc ! audioconvert"])
def test_gstreamer(check, shell, source):
    first, rest = source.split(" ", 1)
    command = [need("gst-launch-1.0"), first, "num-buffers=300", *rest.split(), "!", "fakesink"]
    shell.run(*command)  # fills the registry, which would load every plugin
    check(*command)


def test_lua(check):
    check(need("lua5.4"), "-e", """
        local lpeg, cjson, lfs = require "lpeg", require "cjson", require "lfs"
        for i = 1, 20000 do
            assert(lpeg.match(lpeg.C(lpeg.R "09" ^ 1), cjson.encode(i)) and lfs.attributes ".")
        end""")


def test_python(check):
    check(sys.executable, "-c", """
import bz2, ctypes, decimal, json, lzma, sqlite3
database = sqlite3.connect(":memory:")
for i in range(5000):
    database.execute("select ?", [json.dumps(str(decimal.Decimal(i) / 7))]).fetchall()
database.close()
assert bz2.decompress(bz2.compress(b"x")) == lzma.decompress(lzma.compress(b"x"))
assert ctypes.CDLL(None).abs(-1) == 1""")


def test_postgresql(unprivileged, public, tmp_path):
    postgres = Postgres(public)
    postgres.create(unprivileged.shell)
    (tmp_path / "known.supp").write_text(STRICT[-1].read_text())

    _, answers = postgres.run(unprivileged, [*STRICT[:-1], "known.supp"], """
        create extension hstore; create extension pg_trgm; create extension ltree;
        create extension pgcrypto; create extension citext; create extension cube;
        select count((hstore('a', i::text), similarity(i::text, '7'),
                      nlevel('a.b'::ltree || i::text), digest(i::text, 'sha256'),
                      i::text::citext = 'A', cube(i)))
            from generate_series(1, 5000) i;""")

    assert answers.stdout == "5000\n"


def test_nginx(unprivileged, public, tmp_path):
    module = tmp_path / "module.so"
    module.write_bytes(next(unpacked("nginx-module", "libnginx-mod-http-headers-more-filter")
                            .glob("usr/lib/nginx/modules/*.so")).read_bytes())
    (tmp_path / "known.supp").write_text(STRICT[-1].read_text())

    Nginx(public).run(unprivileged, [*STRICT[:-1], "known.supp"], module, 1000,
                      settings="more_set_headers 'Server: sweep'; return 204;")
