"""The commands that the README and the docs show. docs/contributing.md gives the convention."""

import re
import shlex
import shutil

import pytest

from support import tree

PAGES = [*tree.ROOT.glob("README.md"), *sorted(tree.ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^(?:<!-- file: (\S+) -->\n+)?( *)```(\w*)\n(.*?)^\2```$", re.M | re.S)
EXPECTED_STATUS = re.compile(r"\s+# exits (\d+)$")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    """Each fenced block: the file that it is to be saved as, its language, and its text."""
    for name, indent, language, text in BLOCK.findall(page.read_text()):
        yield name, language, re.sub(f"^{indent}", "", text, flags=re.M)


def commands(language, text):
    lines = text.replace("\\\n", "").splitlines()
    if language == "console":
        return [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
    return [line.removeprefix("$ ") for line in lines] if language == "sh" else []


def script_of(page):
    for name, language, text in blocks(page):
        if name:
            yield f"printf %s {shlex.quote(text)} >{shlex.quote(name)}"
        elif language == "console":
            for command in commands(language, text):
                expected = EXPECTED_STATUS.search(command)
                yield command
                yield f"expect $? {expected[1] if expected else 0} {shlex.quote(command)}"


@pytest.mark.parametrize("page", [page for page in PAGES if any(script_of(page))],
                         ids=lambda page: page.name)
def test_commands_run(page, prefix, shell, tmp_path):
    shutil.copytree(tree.ROOT / "examples", tmp_path, dirs_exist_ok=True)
    (tmp_path / "tests").symlink_to(tree.TESTS)
    shell.run("make")
    expect = 'expect() { [ "$1" = "$2" ] || { echo "exited $1, not $2: $3" >&2; exit 1; }; }'
    environment = {
        "PATH": f"{prefix}/bin:{shell.environment['PATH']}", "CMAKE_PREFIX_PATH": prefix,
        "PKG_CONFIG_PATH": ":".join(map(str, prefix.glob("**/pkgconfig")))}

    shell.run("bash", "-c", "\n".join([expect, *script_of(page)]), env=environment)


@each_page
def test_commands_and_options_exist(page, plugprof):
    call = re.compile(r"(?:^|[\s(])plugprof +([a-z]+)(.*?)(?: -- |[|#;)&]|$)")
    for _, language, text in blocks(page):
        for command, arguments in call.findall("\n".join(
                f"{line};" for line in commands(language, text))):
            assert command in plugprof.commands()
            assert set(re.findall(r" (--[\w-]+)", arguments)) <= plugprof.options(command)


@each_page
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text())
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)", prose)

    assert [target for target in targets if not (page.parent / target).exists()] == []
