"""Reads what a failed command printed, for Python, Node and the shells."""

import re
from datetime import datetime
from pathlib import Path

from aeval.records.layout import without_trial_folders
from aeval.text import one_line

EXCEPTION = re.compile(r"(?m)^(?:\w+\.)*(\w*(?:Error|Exception))\b.*")
USAGE = re.compile(
    r"\busage\b|unrecognized|unknown (option|argument|flag|action|(sub)?command)|invalid (choice|option)",
    re.IGNORECASE,
)
INTERPRETER_TROUBLE = re.compile(
    r"SyntaxError|Unicode(En|De)codeError|bad interpreter|required file not found"
    r"|Illegal option|Bad substitution|Syntax error|format error"
)
NO_INPUT_CAUSES = re.compile(
    r"\b(Name|UnboundLocal|Import|ModuleNotFound|Syntax|Indentation|Tab|Reference|NotImplemented)Error\b"
    r"(?!.{0,300}JSON)|AttributeError: (module|'Namespace')"
    r"|TypeError: .{0,300}(unexpected keyword|positional argument|is not a function)"
    r"|Cannot find (module|package)|unbound variable|[Ss]yntax error|bad interpreter|Bad substitution"
)
"""Errors that come from a script's own text, whatever it is given."""

_INTERRUPTION = re.compile(
    r"(?m)(?:Traceback \(most recent call last\):\n"
    r"(?:(?:(?<=occurred:\n\n)|(?!Traceback \(|[\w.]{1,80}Error\b(?!.*\n\nDuring))).*\n){0,60}?)?"
    r"^(?:BrokenPipeError: .*|KeyboardInterrupt$)|^Error: (?:write )?EPIPE\b(?:.*\n){0,40}?Node\.js v.*"
)
_TROUBLE = re.compile(r"errors?\b|unknown|invalid|cannot|can't|not found|denied|no such", re.IGNORECASE)
_SHELLS_PREFIX = re.compile(r"^(/\S*/)?(bash|environment|main): (eval: )?line \d+: ")
_MISSING_MODULE = re.compile(r"No module named '?([\w.]+)|Cannot find (?:module|package) '([^']+)'")
_MISSING_PROGRAM = re.compile(
    r"(?<![^\s:'‘’])([^\s:'‘’]+)['’]?: (?:command )?not found"
    r"|env: ['‘]?([^\s:'’]+)['’]?: No such file"
    r"|in _execute_child\n(?: .*\n){,3}FileNotFoundError: .*: '([^'/]+)'|\bspawn(?:Sync)? ([^\s/]+) ENOENT"
)
_MISSING_PATH = re.compile(
    r"(?:No such file or directory[:,]|ENOENT[^'\n]{0,200}) (?:\w+ )?'([^']+)'"
    r"|(?<![^\s:'‘])([^\s:'‘]+)['’]?: (?:Cannot \w+: )?No such file"
)
_REFUSED = re.compile(r"unrecognized arguments: (-.*)|(?:invalid choice:|No such (?:option:?|command)) (\S+)")
_BAD_VALUE = re.compile(r"invalid \w+ value: '(.{1,300})'|Invalid value for .{0,99}: '(.{1,300})' is not")
_NO_SUCH_WORD = re.compile(
    r"(?:(?:unknown|unsupported|invalid|unrecogni[sz]ed|no such) "
    r"(?:action|(?:sub)?command|choice|option|arguments?|operation))[:=]? ['\"`]?(-{0,2}[A-Za-z][\w-]*)",
    re.IGNORECASE,
)
_UNRUN = re.compile(
    r"(?m)^(\S{0,300}skills/\S{1,300}: (?:line )?\d+: \S{1,300}: (?:(?:command )?not found|No such file.*"
    r"|Permission denied)|\S{1,300}: can't open file '\S{0,300}skills/.*"
    r"|\S{1,99}\.py[ \w-]{0,99}: error: "
    r"(?:unrecognized arguments|argument \S{1,99}: invalid|the following).*)"
)
_VARIABLE = re.compile(
    r"KeyError: '([A-Z][A-Z\d_]+)'|\b([A-Z][A-Z\d]*_[A-Z\d_]+)\b|\b([A-Za-z_]\w*): unbound variable"
)
_FRAME = re.compile(
    r'File "([^"]+)", line (\d+)|(?<![^\s(\'"])([^\s(\'"]+\.[cm]?js):(\d+)|\((/[^\s()]+):(\d+):\d+\)'
    r"|(?m:^)([^\s:]+): (?:line )?(\d+):"
)
_PACKAGE_OF = {
    "markdown_it": "markdown-it-py",
    "yaml": "pyyaml",
    "PIL": "pillow",
    "cv2": "opencv-python",
    "bs4": "beautifulsoup4",
    "sklearn": "scikit-learn",
    "dateutil": "python-dateutil",
    "docx": "python-docx",
    "pptx": "python-pptx",
    "dotenv": "python-dotenv",
    "fitz": "pymupdf",
    "slugify": "python-slugify",
}
_PRODUCTS = {
    "soffice": "libreoffice",
    "convert|magick|identify|mogrify": "imagemagick",
    "pdfto(ppm|text|cairo)|pdfinfo|pdfimages": "poppler poppler-utils",
    "ffprobe": "ffmpeg",
    "dot": "graphviz",
    "gs": "ghostscript",
    "(pdf|xe|lua)latex|latexmk|bibtex": "latex tex texlive",
    "node|npm|npx": "node nodejs",
    "psql|pg_dump": "postgres postgresql",
    "rg": "ripgrep",
}
"""By their programs, those that a text calls by another name."""


def without_interruptions(output: str) -> str:
    """Less what Python and Node print when `| head` closes their pipe, or a command interrupts them."""
    is_interrupted = any(sign in output for sign in ("BrokenPipeError", "KeyboardInterrupt", "EPIPE"))
    return _INTERRUPTION.sub("", output) if is_interrupted else output


def complaint_in(output: str) -> str:
    """The line that says most: the last exception, or else the first sign of trouble, or else the last."""
    output = without_interruptions(output).strip() or output
    lines = [line.strip() for line in output.splitlines()[-200:] if line.strip()]
    exceptions = [line for line in lines if EXCEPTION.match(line)] or [
        each for each in lines if ": error: " in each
    ][:1]
    line = (exceptions or list(filter(_TROUBLE.search, lines))[:1] or lines or [""])[-1]
    return one_line(without_trial_folders(_SHELLS_PREFIX.sub("", line)), 240)


def calls_no_method(complaint: str, code: str) -> bool:
    """Python was asked for a method that no plain value has, and that the skill's `code` doesn't define."""
    asked = re.match(
        r"AttributeError: '(?:str|list|dict|int|float)' object has no attribute '(\w+)'", complaint
    )
    plain = (str, list, dict, int, float, bytes, Path, datetime)
    return (
        asked is not None
        and f"def {asked[1]}" not in code
        and not any(hasattr(kind, asked[1]) for kind in plain)
    )


def could_not_run(output: str) -> str:
    """What a shell or a parser said of a part of the skill that never got to its work."""
    return _first(_UNRUN, output)


def missing_module(output: str) -> str:
    return _first(_MISSING_MODULE, output)


def package_for(module: str) -> str:
    name = module.partition(".")[0]
    return _PACKAGE_OF.get(name, name)


def missing_program(output: str) -> str:
    return _first(_MISSING_PROGRAM, output)


def names_for(program: str) -> list[str]:
    products = (names.split() for programs, names in _PRODUCTS.items() if re.fullmatch(programs, program))
    return [program, *next(products, [])]


def missing_path(output: str) -> str:
    return _first(_MISSING_PATH, output)


def refused_arguments(complaint: str) -> str:
    """What argparse or click says that it doesn't take."""
    return " ".join(map("".join, _REFUSED.findall(complaint)))


def refused_value(complaint: str) -> str:
    return _first(_BAD_VALUE, complaint)


def unknown_word(complaint: str) -> str:
    """The action or option that any script says it doesn't have."""
    return _first(_NO_SUCH_WORD, complaint)


def variables_named(complaint: str) -> list[str]:
    return list(map("".join, _VARIABLE.findall(complaint)))


def frames(output: str) -> list[tuple[str, int]]:
    """The files and lines in it, from the innermost outwards."""
    found = [list(filter(None, groups)) for groups in _FRAME.findall(without_interruptions(output))]
    places = [(path, int(line)) for path, line in found]
    return places[::-1] if "Traceback" in output else places


def _first(pattern: re.Pattern[str], text: str) -> str:
    """What whichever of its alternatives matches first has captured."""
    match = pattern.search(text)
    return "".join(match.groups("")) if match else ""
