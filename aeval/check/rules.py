"""The rules of `check`, beyond running each documented command (scripts.py). A new one is listed here."""

from collections.abc import Iterator

from aeval.check import (
    blocks,
    checkouts,
    codex,
    folders,
    hook_fields,
    hook_runs,
    hooks,
    host_text,
    invocations,
    layout,
    links,
    loading,
    machines,
    manifests,
    offers,
    options,
    pages,
    parts,
    permissions,
    places,
    platforms,
    python_slips,
    pythons,
    readme,
    references,
    servers,
    shell_slips,
    siblings,
    starting,
    symlinks,
    unshipped,
    wrappers,
    zsh,
)
from aeval.check.probing import Probe
from aeval.check.subject import Subject
from aeval.documented.manual import Documented
from aeval.grade.findings import Finding

_FOR_BOTH = (
    python_slips.certain_errors,
    shell_slips.certain_errors,
    platforms.in_code,
    platforms.in_shells,
    pythons.needs_utf8_output,
    pythons.needs_utf8_files,
    pythons.needs_newer_python,
    checkouts.unfit_names,
    pages.unloadable_pages,
    pages.ignored_keys,
    permissions.refused_at_loading,
    host_text.defaulted_variables,
    hooks.never_fired,
    hooks.misread_protocol,
    hook_fields.unmatched_conditions,
    hook_fields.idle_hooks,
    invocations.not_in_their_plugin,
    invocations.without_their_prefix,
    invocations.closed_to_the_agent,
    places.homes_in_scripts,
    wrappers.unknown_words,
    zsh.bash_in_pages,
)
_FOR_SKILLS = (
    invocations.unknown_skills,
    loading.frontmatter_flaws,
    loading.irregular_name,
    links.link_faults,
    references.removed_files,
    unshipped.missing_files,
    references.missing_names,
    host_text.unreplaced_variables,
    host_text.variables_read_by_scripts,
    host_text.rewritten_arguments,
    host_text.commands_not_allowed,
    host_text.arguments_not_allowed,
    siblings.missing_siblings,
    siblings.climbs_out_of_a_link,
    symlinks.loops,
    places.tied_to_one_install,
    folders.by_another_name,
    folders.drawn_and_absent,
    offers.unfit_archives,
    blocks.authors_folders,
    blocks.lost_variables,
    options.options_in_prose,
    options.of_built_programs,
    starting.uncompilable,
    machines.needs_modes,
    machines.main_by_path,
    machines.needs_lf,
    machines.needs_byte_order_mark,
    machines.needs_new_bash,
)
_FOR_PLUGINS = (
    manifests.manifest_faults,
    codex.marketplace_faults,
    layout.unloaded_parts,
    readme.install_commands,
    readme.skill_installs,
    offers.unknown_commands,
    offers.moved_folders,
    offers.unlisted_plugin,
    symlinks.dead_parts,
    symlinks.dropped_by_codex,
    pages.unprefixed_tools,
    pages.hidden_skills,
    references.removed_files,
    unshipped.missing_files,
    references.missing_names,
    host_text.unreplaced_variables,
    host_text.arguments_not_allowed,
    parts.unquoted_roots,
    platforms.programs_of_hooks,
    parts.unrooted_scripts,
    places.unrooted_in_pages,
    parts.imports_by_folder_name,
    parts.commands_in_folders,
    siblings.missing_siblings,
    machines.needs_byte_order_mark,
    machines.needs_lf,
    machines.needs_new_bash,
)


def text_faults(subject: Subject) -> list[Finding]:
    """The findings of every rule that needs no sandbox."""
    rules = _FOR_PLUGINS if subject.skill.is_plugin else _FOR_SKILLS
    return [fault for rule in (*rules, *_FOR_BOTH) for fault in rule(subject)]


def experiments(subject: Subject, tried: list[Documented], *, everything: bool) -> Iterator[Probe]:
    """The rules that must run something, in the sandbox of the `tried` commands. Without `everything`, only
    what bears on those commands or on the files that a fix has changed."""
    if everything:
        yield from loading.run_by_the_host(subject)
        yield from hook_runs.started(subject)
        yield from servers.started(subject)
        yield from servers.without_packages(subject)
    if subject.skill.is_plugin:
        return
    yield from machines.elsewhere(subject, tried)
    yield from pythons.with_windows_output(subject, tried)
    yield from starting.starts(subject, tried, subject.files if everything else subject.edited)
    if everything:
        yield from options.of_outside_programs(subject)
