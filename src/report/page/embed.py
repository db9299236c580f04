#!/usr/bin/env python3
"""Joins the page's files into one, as C text: embed.py OUTPUT index.html STYLE.css... MODULE.js...

Each module becomes a data: URL in an import map, so the page needs no bundler and no server.
"""

import base64
import json
import sys
from pathlib import Path


def import_map(modules: list[Path]) -> str:
    urls = {f"page/{module.name}":
            "data:text/javascript;base64," + base64.b64encode(module.read_bytes()).decode()
            for module in modules}
    return json.dumps({"imports": urls}, indent=0)


def c_array(name: str, text: str) -> str:
    codes = ",".join(map(str, text.encode("ascii")))
    return f"static const char {name}[] = {{{codes},0}};\n"


def main() -> None:
    output, html, *parts = map(Path, sys.argv[1:])
    style = "".join(part.read_text(encoding="utf-8") for part in parts if part.suffix == ".css")
    modules = [part for part in parts if part.suffix == ".js"]
    page = html.read_text(encoding="utf-8")
    page = page.replace("/* STYLE */", style)
    before, after = page.replace("/* MODULES */", import_map(modules)).split("/* DATA */")
    output.write_text(c_array("page_before_data", before) + c_array("page_after_data", after))


if __name__ == "__main__":
    main()
