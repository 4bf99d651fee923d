"""How a documented command is meant: to be run, or as a fragment, an illustration or another project's."""

import posixpath
import re

from aeval.documented.manual import HOOK, Documented, Manual, contains_word
from aeval.documented.shell import variables_in
from aeval.documented.slots import Argument, arguments_of

_RUN = re.compile(r"\b(run|runs|running|execute|call|invoke|use|using|with|via|try)\b[^`.]{0,300}$", re.I)
_STAND_IN = re.compile(
    r"(^|[_.-])(my|your|some|example|sample|foo|bar|xxx|name|path)([_.-]|$)|^(script|tool|file|filename|x)\d?(\.|$)"
    r"|…|\.\.\.",
    re.IGNORECASE,
)
_ILLUSTRATING = re.compile(
    r"\b(examples?|e\.g\.|for instance|such as|template|pattern|good|might|would)\b", re.I
)
_OTHER_PROJECT = re.compile(
    r"\b(your|user['’]?s['’]?|their|target|upstream|cloned?|host|customer['’]?s?) (own )?([\w-]+ )?"
    r"(project|repo|repository|codebase|checkout|app|application|workspace)\b"
    r"|\b(project|repo|repository|checkout|source tree)(['’]s| root)\b|\broot of the\b"
    r"|\b(in|inside|within|from) (the|a|that) ([\w-]+ ){0,2}"
    r"(container|image|project|repo|repository|checkout)\b"
    r"|\bif (it|one|they) (exists?|ha(s|ve))|\bif (present|available)\b",
    re.IGNORECASE,
)
_EXPLAINS_PATHS = re.compile(
    r"(?i)\b(paths?|scripts?|files?)\b[^.\n]{0,80}\b(relative to|resolve[sd]? (from|against)|wherever)"
    r"|\b(adjust|replace|substitute)\b[^.\n]{0,40}\b(path|prefix|director)|(repo|repository|plugin) root"
)
_IF_THERE = re.compile(r"[ ,(]{1,3}(if|when) (it.s |it is |it )?(present|available|exists|there)\b")
_NOT_YET = re.compile(
    r"(?i)\b(not (yet )?(been )?(implemented|written|built)|to be (implemented|written)|coming soon"
    r"|(planned|future) (feature|script|tool|work|enhancement)s?)\b|\((planned|future|todo)\)"
)
_WRITES = re.compile(
    r"\b(creat|writ|sav|generat|download|cop[yi]|scaffold|produc|emit)\w* "
    r"((?!using|with|by|via|run)[\w'-]+ ){0,5}\S*$",
    re.IGNORECASE,
)
_FOR_MAINTAINERS = re.compile(
    r"(for )?(maintainers?|contribut(ing|ors))\b.*"
    r"|maintaining (this|the) skill|skill (maintenance|development)",
    re.IGNORECASE,
)
_SHOWN_FAILING = re.compile(
    r"#\W{0,9}((this|it) (will )?)?(fails?|errors?( out)?|is (rejected|invalid))\b(:|$| with| because)", re.I
)
_ERROR_OUTPUT = re.compile(r"[#\s→>=-]*([\w.]+: )?(error|usage): ", re.IGNORECASE)
_SKILLS_FOLDER = re.compile(r"skill|base_?dir|plugin|dirname", re.IGNORECASE)
# After `open(` in another language's code, or after a backslash that a comment has cut off.
_MID_STATEMENT = re.compile(r"(\w\(|\\[ \t]+(#.{0,300})?\n[ \t]*)\Z")
_PUT_UP_WITH = re.compile(r"2> ?/dev/null|\|\| *+(?!exit|\{)")
_NEXT_COLUMN = re.compile(r"(  |\t)[ \t]*+[^\W\d]")
_BUILT = re.compile(r"(^|/)(dist|build|out|target)/")
_BUILDS = {"build", "tsc", "make", "compile"}
_MOVES = {"cd", "pushd"}
_MAKERS = {"cp", "mv", "ln", "curl", "wget", "tee", "git", "touch", "install", "scp", "docker", "rsync"}


def is_command(entry: Documented) -> bool:
    """As opposed to a file's name at the start of a line in a listing, a diagram or a sentence."""
    call, block = entry.call, entry.block
    if call.runner:
        return True
    if _MID_STATEMENT.search(block.text[: entry.command.start]):
        return False
    if block.language in {"", "text"} and _NEXT_COLUMN.match(block.text, call.script.end):
        return False
    if call.script.value.startswith("./") and (call.arguments or block.language not in {"", "text"}):
        return True
    given = arguments_of(call.arguments)
    if given and (given[0].value in {"-", "--"} or not re.match(r"[\w$<{\[\"'./~@*-]", given[0].word.raw)):
        return False
    if block.inline:
        return bool(given) or _is_told_to_run(entry)
    if block.language not in {"", "text"}:
        return True
    return any(each.is_option or each.is_placeholder or each.is_path for each in given) or (
        len(given) < 3 and "\n" not in block.text
    )


def _is_told_to_run(entry: Documented) -> bool:
    """Where the sentences are left out, nothing says otherwise."""
    lead = entry.block.lead
    return not lead or bool(_RUN.search(lead.partition(f"`{entry.block.text}")[0]))


def may_be_absent(entry: Documented) -> bool:
    """Its block tests for it, or its sentence says to run it only if it is there."""
    block = entry.block
    if re.search(rf"""(\[|test) -[efrsx] ["']?{re.escape(entry.call.script.value)}""", block.text):
        return True
    return block.inline and bool(_IF_THERE.match(block.lead.partition(f"{block.text}`")[2]))


def is_only_planned(entry: Documented) -> bool:
    """Its heading, the sentence before it or a comment beside it says that it is yet to come."""
    block = entry.block
    return bool(_NOT_YET.search(" ".join([*block.headings[1:], block.lead, *re.findall("#.*", block.text)])))


def is_in_a_sentence(entry: Documented) -> bool:
    """Some texts put their steps, backticks and all, in a fence with no language."""
    block = entry.block
    return block.inline or (not block.language and block.text.endswith("`", 0, entry.command.start))


def may_fail(before: str, after: str) -> bool:
    """By the text on each side of it, a command is a fallback, or its failure is put up with."""
    return before.rstrip(" \\\n").endswith("||") or bool(_PUT_UP_WITH.search(after.partition("\n")[0]))


def is_for_maintainers(headings: tuple[str, ...]) -> bool:
    return any(map(_FOR_MAINTAINERS.fullmatch, headings[1:]))


def speaks_of_another_project(text: str) -> bool:
    return bool(_OTHER_PROJECT.search(text))


def explains_paths(text: str) -> bool:
    """It tells its reader where its paths start, or to adapt them."""
    return bool(_EXPLAINS_PATHS.search(text))


def is_stand_in(name: str) -> bool:
    return bool(_STAND_IN.search(name))


def is_not_for_users(entry: Documented) -> bool:
    """It is for whoever maintains the skill in its repository, or it is shown failing."""
    block, command = entry.block, entry.command
    if is_for_maintainers(block.headings):
        return True
    above = block.text[: command.start].rstrip("$ ").rstrip("\n").rpartition("\n")[2]
    own, _, below = block.text[command.end :].partition("\n")
    return bool(_SHOWN_FAILING.match(above) or _SHOWN_FAILING.search(own) or _ERROR_OUTPUT.match(below))


def is_shorthand(manual: Manual, entry: Documented) -> bool:
    """A call without an interpreter that only refers to a script, as in "`convert.py --fast` is quicker"."""
    if entry.call.runner or entry.path.startswith("./") or entry.block.language == HOOK:
        return False
    if "/" not in entry.path:
        return True
    spelt_out = {other.path for other in manual.tools if other.tool == entry.tool and other.call.runner}
    if entry.block.inline:
        if spelt_out and entry.path not in spelt_out:
            return True  # it shortens the path as well
        return _needs_its_runner(manual, entry.tool) or not (entry.call.arguments and _is_told_to_run(entry))
    return bool(spelt_out) and not entry.call.arguments  # it shows where the script is


def _needs_its_runner(manual: Manual, tool: str) -> bool:
    """It has no `#!`, and the text gives its interpreter somewhere, be it in a block for another shell."""
    script, name = manual.package.files.get(tool), re.escape(posixpath.basename(tool))
    if not script or script.data.startswith(b"#!"):
        return False
    runner = r"\b(python[\d.]*|py|uv run|(ba|z)?sh|node|bun|tsx|ruby|perl|php|Rscript)"
    return bool(re.search(rf"{runner} (\S{{0,300}}[/\\])?{name}\b", manual.text))


def is_fragment(entry: Documented) -> bool:
    """It may leave out arguments that its reader is expected to add."""
    words = [word.raw for word in entry.call.arguments]
    unquoted_variable = any(
        re.match(r'\$|"\$(@|\{\w+\[@)', each.word.raw) and not each.after for each in entry.arguments
    )
    rest_of_line = entry.block.text[entry.command.end :].partition("\n")[0]
    return (
        entry.block.inline
        or not words
        or unquoted_variable
        or any(map(_opens_bracket, words))
        or any(
            re.search(r"\.\.\.|…|^\[|^\(|(?i:<.{0,40}(arg|option|flag|param).{0,40}>)", word)
            for word in words
        )
        or bool(re.match(r"\|\S|\s*\| *--|\s*[\\(<\[]", rest_of_line))
    )


def _opens_bracket(word: str) -> bool:
    """It starts a placeholder of several words, which a shell splits."""
    unquoted = not re.search("['\"]", word)
    return unquoted and any(word.count(left) > word.count(right) for left, right in ("{}", "[]", "<>", "()"))


def is_illustration(manual: Manual, entry: Documented) -> bool:
    """Its script is made up, for the sake of an example."""
    if is_stand_in(posixpath.basename(entry.tool)):
        return True
    around = " ".join((*entry.block.headings, entry.block.lead))
    return is_about_skills(manual) and bool(_ILLUSTRATING.search(around))


def is_about_skills(manual: Manual) -> bool:
    """It teaches how to write skills or plugins, so the files that it names are mostly its reader's."""
    skill = manual.package.skill
    return bool(
        re.search(r"\b(skills?|plugins?)\b", skill.name.replace("-", " "))
        or re.search(
            r"(?i)\b(creat|writ|author|build|design|add)\w* (\w+ ){0,2}(skill|plugin|slash command)s?\b"
            r"|CLAUDE_PLUGIN_ROOT|\b(Pre|Post)ToolUse|\.mcp\.json|plugin\.json",
            skill.description,
        )
    )


def is_one_guess_of_several(manual: Manual, entry: Documented) -> bool:
    """Its path comes from a variable that the text sets in more than one way, or only under a condition."""
    for name in variables_in(entry.call.script.value):
        settings = {each.rstrip() for each in re.findall(rf"(?<![\w-]){name}=([^\n#]{{0,300}})", manual.text)}
        if len(settings) > 1 or any(re.search(r":[-+=]|\|\||;", each) for each in settings):
            return True
    return False


def is_made_by_reader(manual: Manual, path: str) -> bool:
    """The text has its reader write, fetch or generate this file or folder."""
    name = posixpath.basename(path)
    if _BUILT.search(path) and any(
        word.value in _BUILDS for it in manual.commands for word in it.command.words
    ):
        return True
    for entry in (each for each in manual.commands if name in each.block.text):
        written = [redirect.target.value for redirect in entry.command.redirects if redirect.writes]
        written += [each.value for each in entry.arguments if each.role == "output"]
        if any(posixpath.basename(each) == name for each in written):
            return True
        if entry.tool in _MAKERS and contains_word(entry.text, name):
            return True
    leads = [each.text.partition(name)[0][-200:] for each in manual.paragraphs if name in each.text]
    titles = [block.text.partition("\n")[0].strip() for block in manual.blocks if name in block.text[:200]]
    is_listed = any(title.startswith(("#", "//")) and title.endswith(name) for title in titles)
    return is_listed or any(map(_WRITES.search, leads))


def is_optional(manual: Manual, script: str) -> bool:
    """A paragraph that names the script says that its reader can do without it."""
    name = posixpath.basename(script)
    it = rf"(helpers?|scripts?|{re.escape(name)}`?)"
    says = re.compile(rf"(?i)\b{it} (is|are) \W{{0,2}}optional|\boptional\W{{0,2}} (helper|script)")
    return any(name in each.text and says.search(each.text) for each in manual.paragraphs)


def is_in_another_project(manual: Manual, entry: Documented) -> bool:
    """The text has moved its reader to a checkout or folder that isn't the skill's."""
    section = (entry.file, entry.block.headings)
    prose = [each.text for each in manual.paragraphs if (each.file, each.headings) == section]
    comments = re.findall(r"#.*", entry.block.text)
    if _OTHER_PROJECT.search(" ".join([*entry.block.headings[1:], *prose, *comments])):
        return True
    earlier = [other for other in manual.commands if other.file == entry.file and other.line <= entry.line]
    return any(other.text.startswith("git clone") or _leaves_skill(manual, other) for other in earlier)


def is_a_namesake(manual: Manual, entry: Documented) -> bool:
    """Its block has moved to another folder, so a plain relative path is a script there and not ours."""
    written = posixpath.normpath(entry.call.script.value)
    if not f"/{entry.tool}".endswith(f"/{written}"):
        return False
    moves = [
        other
        for other in manual.commands
        if other.block is entry.block and other.tool in _MOVES and other.command.start < entry.command.start
    ]
    return bool(moves) and _leaves_skill(manual, moves[-1])


def _leaves_skill(manual: Manual, entry: Documented) -> bool:
    def is_ours(folder: Argument) -> bool:
        if folder.is_placeholder:  # <skill-dir> is, and <REPO_PATH> isn't
            return bool(_SKILLS_FOLDER.search(folder.value)) or manual.package.skill.folder in folder.value
        return manual.names_own_folder(folder.value) or manual.locate(folder.value).found

    return entry.tool in _MOVES and not any(map(is_ours, entry.arguments))
