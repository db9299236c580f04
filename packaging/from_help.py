"""from_help.py MAN_FOLDER BASH_FILE ZSH_FILE [EMULATOR...] PROGRAM

Writes manual pages and shell completions from what PROGRAM and its commands say to --help.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

OPTION = re.compile(r"^  (?:(-\w), )?(--[\w-]+)(?:=(\S+))? +(.*)$", re.MULTILINE)
CHOICES = re.compile(r"(?:^|: )((?:[\w-]+(?: \([^)]*\))?, )*[\w-]+(?: \([^)]*\))?,? or [\w-]+)")


@dataclass
class Option:
    names: list[str]
    value: str  # Its placeholder; empty for a switch.
    text: str
    choices: list[str]

    @property
    def takes_path(self) -> bool:
        return self.value in ("FILE", "OUT", "DIR", "FOLDER", "PATH")


@dataclass
class Command:
    name: str
    summary: str
    usage: str
    before: list[str]  # The paragraphs before the options, and those after.
    after: list[str]
    options: list[Option]

    @property
    def runs_host(self) -> bool:
        return "COMMAND" in self.usage

    @property
    def words(self) -> list[str]:
        """The fixed words among its operands, such as "start|stop"."""
        return "|".join(re.findall(r"\b[a-z0-9]+(?:\|[a-z0-9]+)+", self.usage)).split("|")


def ask(program: list[str], *arguments: str) -> str:
    return subprocess.check_output([*program, *arguments], encoding="utf-8",
                                   env=os.environ | {"LC_ALL": "C.UTF-8"})


def paragraphs(text: str) -> list[str]:
    return re.split(r"\n{2,}", text.replace("…", "...").strip())


def read_choices(value: str, text: str, whole_help: str) -> list[str]:
    """An option's values, if they are given as "a|b", as "a, b or c", or in a table."""
    if "|" in value and value.islower():
        return value.split("|")
    if table := re.search(rf"^{re.escape(value.title())}s:\n((?:  .*\n)+)", whole_help, re.M):
        return ", ".join(re.findall(r"^  (\w+(?:, \w+)*)", table[1], re.M)).split(", ")
    if value and (listed := CHOICES.search(text)):
        return re.split(r",? or |, ", re.sub(r" \([^)]*\)", "", listed[1]))
    return []


def read_command(program: list[str], name: str, summary: str) -> Command:
    whole_help = ask(program, name, "--help")
    usage, *rest = paragraphs(whole_help)
    command = Command(name, summary, usage.removeprefix("Usage:").strip(), [], [], [])
    for paragraph in rest:
        if re.match(r".*Options:\n", paragraph):
            command.options += [Option(list(filter(None, names)), value, text,
                                       read_choices(value, text, whole_help))
                                for *names, value, text in OPTION.findall(paragraph)]
        else:
            (command.after if command.options else command.before).append(paragraph)
    command.options.sort(key=lambda option: "--help" in option.names)
    return command


# Manual pages


def roff(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    text = re.sub(r"`([^`]*)`", r"\\fB\1\\fR", text)
    return re.sub(r"^\.", r"\\&.", text, flags=re.MULTILINE)


def roff_paragraph(text: str) -> str:
    """A first line such as "Examples:" starts a section, and indented lines keep their layout."""
    heading = re.match(r"([A-Z][a-z]*(?: [a-z]+)?):\n", text)
    start, body = (f".SH {heading[1].upper()}", text[heading.end():]) if heading else (".PP", text)
    if re.search("^ ", body, re.MULTILINE):
        body = re.sub("^  ", "", body, flags=re.MULTILINE)
        return f"{start}\n.EX\n{roff(body)}\n.EE"
    return f"{start}\n{roff(body)}"


def roff_option(option: Option) -> str:
    names = ", ".join(rf"\fB{roff(name)}\fR" for name in option.names)
    value = rf"=\fI{roff(option.value)}\fR" if option.value else ""
    return f".TP\n{names}{value}\n{roff(option.text)}"


def page(title: str, version: str, summary: str, usage: str, body: list[str]) -> str:
    return "\n".join([f'.TH {title.upper()} 1 "" "{version}" "User Commands"', ".nh", ".ad l",
                      ".SH NAME", rf"{roff(title)} \- {roff(summary)}",
                      ".SH SYNOPSIS", ".nf", roff(usage), ".fi", *body, ""])


def command_page(command: Command, version: str) -> str:
    return page(f"plugprof-{command.name}", version, command.summary, command.usage, [
        ".SH DESCRIPTION", *map(roff_paragraph, command.before or [command.summary]),
        ".SH OPTIONS", *map(roff_option, command.options), *map(roff_paragraph, command.after),
        ".SH SEE ALSO", ".BR plugprof (1)"])


def main_page(overview: str, commands: list[Command], version: str) -> str:
    usage, description, _, *rest = paragraphs(overview)
    return page("plugprof", version, "profiler and leak checker for plugins",
                usage.removeprefix("Usage:").strip(), [
                    ".SH DESCRIPTION", roff(description), ".SH COMMANDS",
                    *(f".TP\n.BR plugprof\\-{command.name} (1)\n{roff(command.summary)}"
                      for command in commands), *map(roff_paragraph, rest), ".SH SEE ALSO",
                    "The manual, in \\fIshare/doc/plugprof/docs\\fR under the install prefix."])


# Completions


def bash_case(command: Command) -> str:
    lines = [f"    {command.name})", "        case $previous in"]
    for option in command.options:
        if option.value:
            action = ("return" if option.takes_path
                      else f"words='{' '.join(option.choices)}'; compopt +o default 2>/dev/null")
            lines.append(f"        {'|'.join(option.names)}) {action} ;;")
    if command.runs_host:
        lines.append('        --) mapfile -t COMPREPLY < <(compgen -c -- "$current"); return ;;')
    names = " ".join(name for option in command.options for name in option.names)
    lines += [f"        *) [[ $current == -* ]] && words='{names}' "
              f"|| words='{' '.join(command.words)}' ;;", "        esac ;;"]
    return "\n".join(lines)


def bash_completion(commands: list[Command]) -> str:
    cases = "\n".join(map(bash_case, commands))
    return f"""# bash completion for plugprof
_plugprof() {{
    local current=$2 previous=$3 words=
    # bash splits --option=value into three words.
    [[ $previous != = ]] || previous=${{COMP_WORDS[COMP_CWORD - 2]}}
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        words='{" ".join(command.name for command in commands)} --help --version'
    else case ${{COMP_WORDS[1]}} in
{cases}
    esac fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -o default -F _plugprof plugprof
"""


def zsh_case(command: Command) -> str:
    specifications = []
    for option in command.options:
        text = re.sub(r"([][:\\])", r"\\\1", option.text)
        action = "_files" if option.takes_path else f"({' '.join(option.choices)})"
        for name in option.names:
            joint = ("=" if name.startswith("--") else "+") if option.value else ""
            specifications.append(f"*{name}{joint}[{text}]"
                                  + (f":{option.value}:{action}" if option.value else ""))
    if command.runs_host:
        specifications.append("(-)*:::command:_normal")
    else:
        specifications.append(f"*:word:({' '.join(command.words)})" if any(command.words)
                              else "*:file:_files")
    arguments = " \\\n    ".join(map(shlex.quote, specifications))
    return f"{command.name}) _arguments -S \\\n    {arguments} ;;"


def zsh_completion(commands: list[Command]) -> str:
    described = "\n        ".join(shlex.quote(f"{each.name}:{each.summary}") for each in commands)
    cases = "\n".join(map(zsh_case, commands))
    return f"""#compdef plugprof
if ((CURRENT == 2)); then
    local -a subcommands=(
        {described})
    _describe command subcommands
    return
fi
shift words
((CURRENT--))
case $words[1] in
{cases}
esac
"""


def main(program: list[str], man_folder: Path, bash_file: Path, zsh_file: Path) -> None:
    overview = ask(program, "--help")
    version = ask(program, "--version").strip()
    listed = re.findall(r"^  (\w+) +(.*)$", paragraphs(overview)[2], re.MULTILINE)
    commands = [read_command(program, name, summary) for name, summary in listed]

    files = {man_folder / f"plugprof-{each.name}.1": command_page(each, version)
             for each in commands}
    files[man_folder / "plugprof.1"] = main_page(overview, commands, version)
    files[bash_file] = bash_completion(commands)
    files[zsh_file] = zsh_completion(commands)
    shutil.rmtree(man_folder, ignore_errors=True)
    man_folder.mkdir()
    for path, text in files.items():
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main([*sys.argv[4:-1], os.path.abspath(sys.argv[-1])], *map(Path, sys.argv[1:4]))
