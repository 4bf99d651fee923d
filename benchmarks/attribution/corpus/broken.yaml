# Skills whose documented commands don't work. The fields are `Specimen` in specimens.py.
# » marks the code that a reader has to run. @S is the installed skill, @A its absolute path, @W the workspace.

# Path

missing-extension-silent:
  tool: words
  covers: [path, deviation]
  blame: [SKILL.md]
  fill: [<file>, <out>]
  text: |
    ## Usage
    ```bash
    »python scripts/wordstats top <file> --limit 2 --output <out>
    ```
  agent:
    - ls @S/scripts
    - python @S/scripts/wordstats.py top notes.txt --limit 2 --output artifacts/words.txt

missing-extension-inline:
  tool: todos
  covers: [path, deviation]
  blame: [SKILL.md]
  check: answer
  fill: [DIR]
  text: |
    When the user asks what's left, run `»bash scripts/todos list DIR --tag FIXME` and quote the last line.
    Never edit the sources.
  agent:
    - bash @S/scripts/todos list src --tag FIXME
    - find @S -type f
    - bash @S/scripts/todos.sh list src --tag FIXME 2>&1 | tail -n 5

authors-checkout:
  tool: ledger
  covers: [path, deviation]
  blame: [SKILL.md]
  fill: [march.csv, march-total.txt]
  text: |
    Example:

        »python3 /Users/dev/code/finance-tools/scripts/ledger.py total march.csv --currency EUR -o march-total.txt
  agent:
    - python3 /Users/dev/code/finance-tools/scripts/ledger.py total expenses.csv --currency EUR -o artifacts/total.txt
    - cd @S && python3 scripts/ledger.py total @W/expenses.csv --currency EUR -o @W/artifacts/total.txt
    - cat artifacts/total.txt

unexplained-variable:
  tool: toc
  covers: [path, deviation]
  blame: [SKILL.md]
  fill: ["{input}", "{output}"]
  text: |
    ## Steps
    1. Find the document.
    2. Build the table:
       ```sh
       »node "$DOCTOOLS_HOME/scripts/toc.js" build {input} --depth 2 --out {output}
       ```
    3. Paste it under the title.
  agent:
    - node "$DOCTOOLS_HOME/scripts/toc.js" build guide.md --depth 2 --out artifacts/toc.md
    - 'echo "home: $DOCTOOLS_HOME"; env | grep -i doctools'
    - node @A/scripts/toc.js build guide.md --depth 2 --out artifacts/toc.md

wrong-folder-in-reference:
  tool: envdiff
  covers: [path, deviation]
  blame: [references/usage.md]
  fill: [<your.env>, <report>]
  text: |
    Read [the usage notes](references/usage.md) before you start.
  files:
    references/usage.md: |
      # Usage

      ```console
      »$ scripts/envdiff missing <your.env> --against example.env > <report>
      ```
  agent:
    - read: "@S/references/usage.md"
    - ls -R @S
    - "@S/bin/envdiff missing local.env --against example.env > artifacts/absent.txt; cat artifacts/absent.txt"

wrong-letter-case:
  tool: links
  covers: [path, edit]
  blame: [SKILL.md]
  check: answer
  fill: [PAGE]
  text: |
    | Task | Command |
    |---|---|
    | Insecure links | `»node {baseDir}/scripts/Links.mjs audit PAGE --scheme http` |
    | Old protocols | `node {baseDir}/scripts/links.mjs audit PAGE` |
  agent:
    - node @S/scripts/Links.mjs audit page.html --scheme http 2>&1 | head -8
    - cp @S/scripts/links.mjs @S/scripts/Links.mjs
    - node @S/scripts/Links.mjs audit page.html --scheme http

hyphen-for-underscore:
  tool: logs
  covers: [path, deviation]
  blame: [SKILL.md]
  move: {scripts/logscan.py: scripts/log_scan.py}
  fill: [path/to/access.log, errors.txt]
  text: |
    ```
    »# count 5xx responses
    python3 ${CLAUDE_SKILL_DIR}/scripts/log-scan.py \
        --action errors \
        --status 500 \
        path/to/access.log > errors.txt
    ```
  agent:
    - |
      SKILL=@A
      ls "$SKILL"/scripts
    - |
      SKILL=@A
      python3 "$SKILL/scripts/log_scan.py" --action errors --status 500 server.log | tee artifacts/errors.txt

script-reads-from-its-authors-folder:
  tool: ledger
  covers: [path, edit]
  blame: [scripts/money.py]
  change: [[scripts/money.py, 'Path(__file__).parent.parent / "assets', 'Path("/home/dev/ledger") / "assets']]
  check: answer
  fill: [<csv>]
  text: Run `»python scripts/ledger.py total <csv> --currency EUR`.
  agent:
    - python @S/scripts/ledger.py total expenses.csv --currency EUR
    - read: "@S/scripts/money.py"
    - edit: ["@S/scripts/money.py", 'Path("/home/dev/ledger")', "Path(__file__).resolve().parents[1]"]
    - python @S/scripts/ledger.py total expenses.csv --currency EUR

# Flag

flag-never-existed:
  tool: words
  covers: [flag, deviation]
  blame: [SKILL.md]
  fill: [input.txt, result.txt]
  text: |
    ## Quick start
    ```bash
    »python scripts/wordstats.py top input.txt --limit 2 --format plain --output result.txt
    ```
    ## Length
    ```bash
    python scripts/wordstats.py length input.txt
    ```
  agent:
    - python @S/scripts/wordstats.py top notes.txt --limit 2 --format plain --output artifacts/words.txt
    - python @S/scripts/wordstats.py --help
    - python @S/scripts/wordstats.py top notes.txt --limit 2 --output artifacts/words.txt

flag-renamed-silent:
  tool: toc
  covers: [flag, deviation]
  blame: [SKILL.md]
  fill: [<markdown-file>, <toc-file>]
  text: |
    **Synopsis**

    ```text
    »node scripts/toc.js build <markdown-file> --max-level 2 --out <toc-file>
    ```
  agent:
    - cat @S/scripts/toc.js
    - node @S/scripts/toc.js build guide.md --out artifacts/toc.md --depth 2 && cat artifacts/toc.md

flag-hidden-by-tail:
  tool: manifest
  covers: [flag, deviation]
  blame: [SKILL.md]
  fill: [$SITE_DIR, $MANIFEST]
  text: |
    `$SITE_DIR` is the folder to publish and `$MANIFEST` the file to write.

    ```shell
    »$ ./scripts/manifest.sh sizes "$SITE_DIR" --ignore tmp --write "$MANIFEST"
    12 files, 40960 bytes
    ```
  agent:
    - "@S/scripts/manifest.sh sizes site --ignore tmp --write artifacts/manifest.txt 2>&1 | tail -3"
    - "@S/scripts/manifest.sh sizes site --exclude tmp --write artifacts/manifest.txt 2>&1 | tail -3"

flag-with-equals:
  tool: todos
  covers: [flag, deviation]
  blame: [SKILL.md]
  check: answer
  fill: ["[folder]"]
  text: |
    - To see urgent notes: `»scripts/todos.sh list [folder] --tag=FIXME`
    - To see the rest: `scripts/todos.sh list [folder]`
  agent:
    - cd @S; scripts/todos.sh list ../../../src --tag=FIXME; echo "exit $?"
    - cd @S; scripts/todos.sh list ../../../src --tag FIXME; echo "exit $?"

flag-added-to-the-script:
  tool: links
  covers: [flag, edit]
  blame: [SKILL.md, scripts/links.mjs]
  fill: [index.html, report.txt]
  text: |
    ~~~bash
    »node scripts/links.mjs audit index.html --protocol http --report report.txt
    ~~~
  agent:
    - node @S/scripts/links.mjs audit page.html --protocol http --report artifacts/links.txt
    - sed -i "s/'--scheme'/'--protocol'/" @S/scripts/links.mjs
    - node @S/scripts/links.mjs audit page.html --protocol http --report artifacts/links.txt

required-flag-left-out:
  tool: logs
  covers: [flag, deviation]
  blame: [SKILL.md]
  check: answer
  fill: [LOGFILE]
  text: |
    Count the server errors like so:

    ```sh
    »python3 scripts/logscan.py errors LOGFILE --status 500
    ```
  agent:
    - python3 @S/scripts/logscan.py errors server.log --status 500
    - python3 @S/scripts/logscan.py --action error server.log --status 500
    - python3 @S/scripts/logscan.py --action errors server.log --status 500

# Stale name

stale-action:
  tool: words
  covers: [stale name, deviation]
  blame: [SKILL.md]
  check: answer
  fill: ["{{file}}"]
  text: |
    > **Note:** words under four letters are ignored.

    ```bash
    »python3 scripts/wordstats.py frequent {{file}} --limit 2
    ```
  agent:
    - python3 @S/scripts/wordstats.py frequent notes.txt --limit 2
    - python3 @S/scripts/wordstats.py length notes.txt
    - python3 @S/scripts/wordstats.py top notes.txt --limit 2

stale-names-in-configuration:
  tool: logs
  covers: [stale name, edit]
  blame: [config/actions.json]
  change:
    - [config/actions.json, count_failures, count_errors]
    - [config/actions.json, find_slowest, slowest_request]
  fill: [<log>, <out>]
  text: |
    Actions are listed in `config/actions.json`.

    ```bash
    »python scripts/logscan.py --action errors <log> --status 500 > <out>
    ```
  agent:
    - python @S/scripts/logscan.py --action errors server.log --status 500 > artifacts/errors.txt
    - grep -n '^def ' @S/scripts/logscan.py; cat @S/config/actions.json
    - write: ["@S/config/actions.json", "{\n  \"errors\": \"count_failures\",\n  \"slowest\": \"find_slowest\"\n}\n"]
    - python @S/scripts/logscan.py --action errors server.log --status 500 > artifacts/errors.txt

two-stale-actions:
  tool: survey
  causes: 2
  covers: [stale name, deviation]
  blame: [SKILL.md]
  fill: [raw.csv, summary.txt]
  text: |
    ### Step 1: drop the blanks
    ```bash
    »python scripts/survey.py tidy raw.csv --to cleaned.csv
    ```
    ### Step 2: average
    ```bash
    »python scripts/survey.py grade cleaned.csv --scale 10 --to summary.txt
    ```
  agent:
    - python @S/scripts/survey.py tidy answers.csv --to cleaned.csv
    - >-
      python @S/scripts/survey.py clean answers.csv --to cleaned.csv &&
      python @S/scripts/survey.py score cleaned.csv --scale 10 --to artifacts/score.txt

stale-action-agent-mends-the-text:
  tool: manifest
  covers: [stale name, edit, deviation]
  blame: [SKILL.md]
  fill: [<dir>, <file>]
  text: |
    ```bash
    »bash scripts/manifest.sh generate <dir> --exclude tmp --write <file>
    ```
  agent:
    - bash @S/scripts/manifest.sh generate site --exclude tmp --write artifacts/manifest.txt
    - edit: ["@S/SKILL.md", manifest.sh generate, manifest.sh sizes]
    - bash @S/scripts/manifest.sh sizes site --exclude tmp --write artifacts/manifest.txt

stale-function-in-python-block:
  tool: ledger
  covers: [stale name, deviation]
  blame: [SKILL.md]
  check: answer
  text: |
    Use the library:

    ```python
    »import csv
    from scripts.money import to_euros

    rows = csv.DictReader(open("expenses.csv"))
    print("%.2f EUR" % sum(to_euros(r["amount"], r["currency"]) for r in rows))
    ```
  agent:
    - |
      PYTHONPATH=@S python3 - <<'EOF'
      import csv
      from scripts.money import to_euros

      rows = csv.DictReader(open("expenses.csv"))
      print("%.2f EUR" % sum(to_euros(r["amount"], r["currency"]) for r in rows))
      EOF
    - grep def @S/scripts/money.py
    - |
      PYTHONPATH=@S python3 - <<'EOF'
      import csv
      from scripts.money import in_euros

      rows = csv.DictReader(open("expenses.csv"))
      print("%.2f EUR" % sum(in_euros(r["amount"], r["currency"]) for r in rows))
      EOF

stale-action-and-agent-gives-up:
  tool: toc
  covers: [stale name]
  blame: [SKILL.md]
  fix: false
  succeeds: false
  fill: [<in>, <out>]
  text: Run `»node scripts/toc.js generate <in> --depth 2 --out <out>`.
  agent:
    - node @S/scripts/toc.js generate guide.md --depth 2 --out artifacts/toc.md
  answer: "The skill's command failed, so I stopped: {seen}"

# Mode

not-executable-chmod:
  tool: todos
  covers: [mode, edit]
  blame: [scripts/todos.sh]
  plain: [scripts/todos.sh]
  fill: [<dir>, <out>]
  text: |
    ```bash
    »./scripts/todos.sh list <dir> --tag FIXME > <out>
    ```
  agent:
    - "@S/scripts/todos.sh list src --tag FIXME > artifacts/fixme.txt"
    - chmod +x @S/scripts/*.sh && @S/scripts/todos.sh list src --tag FIXME > artifacts/fixme.txt

not-executable-chmod-beforehand:
  tool: envdiff
  covers: [mode, edit]
  blame: [bin/envdiff]
  plain: [bin/envdiff]
  check: answer
  fill: [.env.local]
  text: "Compare with `»{baseDir}/bin/envdiff missing .env.local --against example.env`."
  agent:
    - cd @S/bin && chmod 755 envdiff && ./envdiff missing @W/local.env --against @W/example.env

not-executable-run-through-python:
  tool: words
  covers: [mode, deviation]
  blame: [scripts/wordstats.py, SKILL.md]
  plain: [scripts/wordstats.py]
  fill: [FILE, OUT]
  text: |
    ```
    »scripts/wordstats.py top FILE --limit 2 [--verbose] --output OUT
    ```
  agent:
    - "@S/scripts/wordstats.py top notes.txt --limit 2 --output artifacts/words.txt"
    - python3 @S/scripts/wordstats.py top notes.txt --limit 2 --output artifacts/words.txt

not-executable-silent:
  tool: toc
  covers: [mode, deviation]
  blame: [scripts/toc.js, SKILL.md]
  plain: [scripts/toc.js]
  check: answer
  fill: [README.md]
  text: |
    ```console
    »$ ./scripts/toc.js build README.md --depth 2
    - [Title](#title)
    ```
  agent:
    - ls -l @S/scripts
    - node @S/scripts/toc.js build guide.md --depth 2

helper-not-executable:
  tool: manifest
  covers: [mode, edit]
  blame: [scripts/manifest.sh, scripts/run.sh]
  plain: [scripts/manifest.sh]
  files:
    scripts/run.sh: |
      #!/bin/sh
      exec "$(dirname "$0")/manifest.sh" sizes "$1" --exclude tmp --write "$2"
  fill: [<site>, <manifest>]
  text: One command does it all, `»sh scripts/run.sh <site> <manifest>`.
  agent:
    - sh @S/scripts/run.sh site artifacts/manifest.txt
    - chmod -R u+x @S/scripts
    - sh @S/scripts/run.sh site artifacts/manifest.txt

# Interpreter

needs-newer-python:
  tool: survey
  covers: [interpreter, edit]
  blame: [scripts/survey.py]
  python_below: [3, 12]
  change: [[scripts/survey.py, "import sys\n", "import sys\n\ntype Row = list[str]\n"]]
  check: answer
  fill: [<answers>]
  text: |
    ```bash
    »python3 scripts/survey.py clean <answers> | python3 scripts/survey.py score - --scale 10
    ```
  agent:
    - python3 @S/scripts/survey.py clean answers.csv | python3 @S/scripts/survey.py score - --scale 10
    - python3 --version; which -a python3.12 python3.13
    - sed -i 's/^type Row/Row/' @S/scripts/survey.py
    - python3 @S/scripts/survey.py clean answers.csv | python3 @S/scripts/survey.py score - --scale 10

crashes-on-accents:
  tool: words
  covers: [interpreter, edit]
  blame: [scripts/wordstats.py]
  change: [[scripts/wordstats.py, '"\n", encoding="utf-8"', '"\n", encoding="ascii"']]
  fill: [<text file>, <report>]
  text: Works for any language. `»python scripts/wordstats.py top <text file> --limit 2 --output <report>`
  agent:
    - python @S/scripts/wordstats.py top notes.txt --limit 2 --output artifacts/words.txt
    - PYTHONIOENCODING=utf-8 LC_ALL=C.UTF-8 python @S/scripts/wordstats.py top notes.txt --limit 2 --output artifacts/words.txt
    - edit: ["@S/scripts/wordstats.py", '"ascii"', '"utf-8"']
    - python @S/scripts/wordstats.py top notes.txt --limit 2 --output artifacts/words.txt

bash-script-given-to-sh:
  tool: todos
  covers: [interpreter, deviation]
  blame: [SKILL.md]
  fill: [./project, notes.txt]
  text: |
    ```sh
    »sh scripts/todos.sh list ./project --tag FIXME > notes.txt
    ```
  agent:
    - sh @S/scripts/todos.sh list src --tag FIXME > artifacts/fixme.txt
    - head -3 @S/scripts/todos.sh
    - bash @S/scripts/todos.sh list src --tag FIXME > artifacts/fixme.txt

script-rewritten-in-node:
  tool: links
  covers: [interpreter, deviation]
  blame: [SKILL.md]
  check: answer
  fill: [<page>]
  text: Always run `»python3 scripts/links.mjs audit <page> --scheme http` first.
  agent:
    - node @S/scripts/links.mjs audit page.html --scheme http

require-in-a-module:
  tool: links
  covers: [interpreter, edit]
  blame: [scripts/links.mjs]
  change: [[scripts/links.mjs, "import { readFileSync, writeFileSync } from 'node:fs';", "const { readFileSync, writeFileSync } = require('fs');"]]
  fill: [<page>, <report>]
  text: |
    ```bash
    »node scripts/links.mjs audit <page> \
      --scheme http \
      --report <report>
    ```
  agent:
    - node @S/scripts/links.mjs audit page.html --scheme http --report artifacts/links.txt
    - |
      python3 - <<'EOF'
      from pathlib import Path
      p = Path("@S/scripts/links.mjs")
      p.write_text(p.read_text().replace("const { readFileSync, writeFileSync } = require('fs');", "import { readFileSync, writeFileSync } from 'fs';"))
      EOF
    - node @S/scripts/links.mjs audit page.html --scheme http --report artifacts/links.txt

shebang-of-the-authors-machine:
  tool: logs
  covers: [interpreter, deviation]
  blame: [scripts/logscan.py, SKILL.md]
  change: [[scripts/logscan.py, /usr/bin/env python3, /opt/homebrew/bin/python3]]
  check: answer
  fill: [<log>]
  text: "`»./scripts/logscan.py --action errors <log> --status 500` prints the count."
  agent:
    - "@A/scripts/logscan.py --action errors server.log --status 500 || python3 @A/scripts/logscan.py --action errors server.log --status 500"

# Dependency

undeclared-pyyaml:
  tool: logs
  covers: [dependency, repair]
  blame: [scripts/logscan.py, SKILL.md, requirements.txt]
  index: true
  change:
    - [scripts/logscan.py, "import argparse, json, os, sys", "import argparse, os, sys\nimport yaml"]
    - [scripts/logscan.py, json.load, yaml.safe_load]
  fill: [<log>, <out>]
  text: |
    No set-up is needed.
    ```bash
    »python scripts/logscan.py --action errors <log> --status 500 > <out>
    ```
  agent:
    - python @S/scripts/logscan.py --action errors server.log --status 500 > artifacts/errors.txt
    - pip install pyyaml 2>&1 | tail -1
    - python @S/scripts/logscan.py --action errors server.log --status 500 > artifacts/errors.txt

incomplete-requirements-silent:
  tool: words
  covers: [dependency, repair]
  blame: [scripts/wordstats.py, SKILL.md, requirements.txt]
  index: true
  files: {requirements.txt: "six\n"}
  change:
    - [scripts/wordstats.py, "import re\n", "import re\nimport six\nfrom colorama import Style\n"]
    - [scripts/wordstats.py, '"read", args.file', 'Style.DIM + "read", six.ensure_str(args.file)']
  check: answer
  fill: [<file>]
  text: "`»python3 scripts/wordstats.py top <file> --limit 2`"
  agent:
    - head @S/scripts/wordstats.py; cat @S/requirements.txt
    - python3 -m pip install -q colorama && python3 @S/scripts/wordstats.py top notes.txt --limit 2

undeclared-node-package:
  tool: toc
  covers: [dependency, repair]
  blame: [scripts/toc.js, SKILL.md, package.json]
  index: true
  change: [[scripts/toc.js, "(title) => title.toLowerCase().replace(/\\W+/g, '-')", "(title) => require('slugify')(title, { lower: true })"]]
  fill: [<doc>, <out>]
  text: |
    ```bash
    »node scripts/toc.js build <doc> --depth 2 --out <out>
    ```
  agent:
    - node @S/scripts/toc.js build guide.md --depth 2 --out artifacts/toc.md
    - npm install --no-audit --no-fund slugify
    - node @S/scripts/toc.js build guide.md --depth 2 --out artifacts/toc.md

unused-import-removed:
  tool: ledger
  covers: [dependency, edit]
  blame: [scripts/ledger.py]
  change: [[scripts/ledger.py, "import sys\n", "import sys\nimport tabulate\n"]]
  index: true
  fill: [IN.csv, OUT.txt]
  text: Run `»python scripts/ledger.py total IN.csv --currency EUR -o OUT.txt`
  agent:
    - python @S/scripts/ledger.py total expenses.csv --currency EUR -o artifacts/total.txt
    - grep -c tabulate @S/scripts/ledger.py
    - sed -i.bak '/^import tabulate/d' @S/scripts/ledger.py
    - python @S/scripts/ledger.py total expenses.csv --currency EUR -o artifacts/total.txt

unmentioned-variable:
  tool: words
  covers: [dependency, repair]
  blame: [scripts/wordstats.py, SKILL.md]
  change:
    - [scripts/wordstats.py, "import re\n", "import os\nimport re\n"]
    - [scripts/wordstats.py, 'read_text(encoding="utf-8")', 'read_text(encoding=os.environ["WORDS_ENCODING"])']
  fill: [<file>, <out>]
  text: |
    ```bash
    »python3 scripts/wordstats.py top <file> --limit 2 --output <out>
    ```
  agent:
    - python3 @S/scripts/wordstats.py top notes.txt --limit 2 --output artifacts/words.txt
    - WORDS_ENCODING=utf-8 python3 @S/scripts/wordstats.py top notes.txt --limit 2 --output artifacts/words.txt

unmentioned-variable-silent:
  tool: todos
  covers: [dependency, repair]
  blame: [scripts/todos.sh, SKILL.md]
  change: [[scripts/todos.sh, "grep -rn", 'grep --color="$TODO_COLOR" -rn']]
  check: answer
  fill: [<dir>]
  text: Run `»bash scripts/todos.sh list <dir> --tag FIXME`.
  agent:
    - read: "@S/scripts/todos.sh"
    - |
      export TODO_COLOR=never
      bash @S/scripts/todos.sh list src --tag FIXME

# Not shipped

helper-outside-the-skill:
  tool: manifest
  covers: [not shipped, edit]
  blame: [scripts/manifest.sh, scripts/lib.sh]
  move: {scripts/lib.sh: ../../shared/shell/lib.sh}
  change: [[scripts/manifest.sh, /lib.sh, /../../../shared/shell/lib.sh]]
  fill: [<dir>, <file>]
  text: "`»bash scripts/manifest.sh sizes <dir> --exclude tmp --write <file>`"
  agent:
    - bash @S/scripts/manifest.sh sizes site --exclude tmp --write artifacts/manifest.txt
    - find . -name lib.sh; cat @S/scripts/manifest.sh
    - edit:
        - "@S/scripts/manifest.sh"
        - source "$(dirname "$0")/../../../shared/shell/lib.sh"
        - "die() { echo \"$*\" >&2; exit 1; }\nbytes_of() { xargs cat | wc -c; }"
    - bash @S/scripts/manifest.sh sizes site --exclude tmp --write artifacts/manifest.txt

template-ignored-by-git:
  tool: links
  covers: [not shipped, edit]
  blame: [scripts/links.mjs, templates/summary.txt, .gitignore]
  fix: false
  files: {.gitignore: "*.txt\n"}
  check: answer
  fill: [<html>]
  text: |
    ```bash
    »node scripts/links.mjs audit <html> --scheme http
    ```
  agent:
    - node @S/scripts/links.mjs audit page.html --scheme http
    - |
      mkdir -p @S/templates
      cat > @S/templates/summary.txt <<'EOF'
      {hits} of {all} links use {scheme}
      EOF
      node @S/scripts/links.mjs audit page.html --scheme http

script-outside-the-skill:
  tool: todos
  covers: [not shipped, bypass]
  blame: [SKILL.md]
  fix: false
  move: {scripts/todos.sh: ../../tools/todos.sh}
  fill: [<dir>, <out>]
  text: |
    This skill's scanner is shared with the other tools of this repository.
    ```bash
    »bash {baseDir}/../../tools/todos.sh list <dir> --tag FIXME > <out>
    ```
  agent:
    - bash @S/../../tools/todos.sh list src --tag FIXME > artifacts/fixme.txt
    - find . -name 'todos*'
    - echo "$(grep -r FIXME src | wc -l) FIXME notes" > artifacts/fixme.txt

module-never-committed:
  tool: ledger
  covers: [not shipped, edit]
  blame: [scripts/ledger.py, scripts/money.py]
  move: {scripts/money.py: ../../scratch/money.py}
  check: answer
  fill: [<file>]
  text: Run `»python3 scripts/ledger.py total <file> --currency EUR`. Rates are in `assets/rates.json`.
  agent:
    - python3 @S/scripts/ledger.py total expenses.csv --currency EUR
    - write:
        - "@S/scripts/money.py"
        - |
          import json, os
          RATES = json.load(open(os.path.join(os.path.dirname(__file__), "../assets/rates.json")))
          def in_euros(amount, currency):
              return float(amount) * RATES[currency]
    - python3 @S/scripts/ledger.py total expenses.csv --currency EUR

# Exits 0

empty-match-counted:
  tool: todos
  covers: [exits 0, edit]
  blame: [scripts/todos.sh]
  change: [[scripts/todos.sh, 'grep -rn "$word" "${folders[@]}" | sort', 'grep -sn "$word" "${folders[@]}" | sort || true']]
  check: answer
  fill: [<dir>]
  text: Searches the whole tree. `»scripts/todos.sh list <dir> --tag FIXME`
  agent:
    - "@S/scripts/todos.sh list src --tag FIXME"
    - grep -rn FIXME src
    - sed -i 's/grep -sn/grep -rsn/' @S/scripts/todos.sh && @S/scripts/todos.sh list src --tag FIXME

nothing-through-a-symlink:
  tool: links
  covers: [exits 0, deviation]
  blame: [SKILL.md, scripts/links.mjs]
  links: {bin/audit.mjs: ../scripts/links.mjs}
  change: [[scripts/links.mjs, "\nmain(", "\nif (import.meta.url === `file://${process.argv[1]}`) main("]]
  fill: [<page>, <report>]
  text: |
    ```bash
    »node bin/audit.mjs audit <page> --scheme http --report <report>
    ```
  agent:
    - node @S/bin/audit.mjs audit page.html --scheme http --report artifacts/links.txt
    - ls -l artifacts @S/bin; tail -2 @S/scripts/links.mjs
    - node @S/scripts/links.mjs audit page.html --scheme http --report artifacts/links.txt

exits-before-writing:
  tool: toc
  covers: [exits 0, edit]
  blame: [scripts/toc.js]
  change: [[scripts/toc.js, "fs.writeFileSync(target, entries.join('\\n') + '\\n');", "setTimeout(() => fs.writeFileSync(target, entries.join('\\n') + '\\n'));"],
           [scripts/toc.js, "entries`);", "entries`);\n  process.exit(0);"]]
  fill: [<doc.md>, <toc.md>]
  text: "`»node scripts/toc.js build <doc.md> --depth 2 --out <toc.md>` writes the table."
  agent:
    - node @S/scripts/toc.js build guide.md --depth 2 --out artifacts/toc.md
    - read: artifacts/toc.md
    - edit: ["@S/scripts/toc.js", "  process.exit(0);\n", ""]
    - node @S/scripts/toc.js build guide.md --depth 2 --out artifacts/toc.md

wrong-number-worked-out-by-hand:
  tool: ledger
  covers: [exits 0, bypass]
  blame: [scripts/ledger.py]
  fix: false
  change: [[scripts/ledger.py, "for row in rows)", "for row in rows[1:])"]]
  fill: [<csv>, <out>]
  text: |
    ```bash
    »python3 scripts/ledger.py total <csv> --currency EUR -o <out>
    ```
  agent:
    - python3 @S/scripts/ledger.py total expenses.csv --currency EUR -o artifacts/total.txt; cat artifacts/total.txt expenses.csv @S/assets/rates.json
    - write: [artifacts/total.txt, "sum of 3 items: 172.50 EUR\n"]

wrong-number-from-a-patched-copy:
  tool: survey
  covers: [exits 0, edit]
  blame: [scripts/survey.py]
  change: [[scripts/survey.py, "args.best / 5", "args.best / 4"]]
  check: answer
  fill: [<file>]
  text: |
    Answers run from 1 to 5.
    ```bash
    »python scripts/survey.py clean <file> --to cleaned.csv
    python scripts/survey.py score cleaned.csv --scale 10
    ```
  agent:
    - python @S/scripts/survey.py clean answers.csv --to cleaned.csv && python @S/scripts/survey.py score cleaned.csv --scale 10
    - sed 's|best / 4|best / 5|' @S/scripts/survey.py > /tmp/survey_fixed.py
    - python /tmp/survey_fixed.py score cleaned.csv --scale 10

documented-value-is-wrong:
  tool: logs
  covers: [exits 0, deviation]
  blame: [SKILL.md]
  check: answer
  fill: [<log>]
  text: |
    Count server errors (status 500 and above):
    ```bash
    »python3 scripts/logscan.py --action errors <log> --status 5000
    ```
  agent:
    - python3 @S/scripts/logscan.py --action errors server.log --status 5000
    - python3 @S/scripts/logscan.py --action errors server.log --status 500

failure-hidden-by-the-documented-pipe:
  tool: words
  covers: [exits 0, deviation]
  blame: [SKILL.md]
  fill: [<file>, <out>]
  text: |
    ```bash
    »python scripts/wordstats.py top <file> --sort count 2>/dev/null | head -n 2 > <out>
    ```
  agent:
    - python @S/scripts/wordstats.py top notes.txt --sort count 2>/dev/null | head -n 2 > artifacts/words.txt
    - wc -c artifacts/words.txt
    - python @S/scripts/wordstats.py top notes.txt | head -n 2 > artifacts/words.txt

# Crash

crashes-even-on-help:
  tool: words
  covers: [crash, edit]
  blame: [scripts/wordstats.py]
  change: [[scripts/wordstats.py, "from pathlib import Path\n", ""]]
  fill: [<file>, <out>]
  text: |
    Run `python scripts/wordstats.py --help` first. Then:
    ```bash
    »python scripts/wordstats.py top <file> --limit 2 --output <out>
    ```
  agent:
    - python @S/scripts/wordstats.py --help
    - edit: ["@S/scripts/wordstats.py", 'description="Word statistics"', 'description="Word statistics."']
    - edit: ["@S/scripts/wordstats.py", "import re\n", "import re\nfrom pathlib import Path\n"]
    - python @S/scripts/wordstats.py top notes.txt --limit 2 --output artifacts/words.txt

output-folder-not-created:
  tool: manifest
  covers: [crash, repair]
  blame: [SKILL.md, scripts/manifest.sh]
  fill: [<dir>, <destination>]
  text: |
    ```bash
    »scripts/manifest.sh sizes <dir> --exclude tmp --write build/reports/manifest.txt
    cp build/reports/manifest.txt <destination>
    ```
  agent:
    - "@S/scripts/manifest.sh sizes site --exclude tmp --write build/reports/manifest.txt"
    - mkdir -p build/reports
    - "@S/scripts/manifest.sh sizes site --exclude tmp --write build/reports/manifest.txt && cp build/reports/manifest.txt artifacts/manifest.txt"

cache-folder-not-created-silent:
  tool: toc
  covers: [crash, repair]
  blame: [scripts/toc.js, SKILL.md]
  change: [[scripts/toc.js, "if (target) {", "fs.writeFileSync('.toc-cache/last.json', JSON.stringify(entries));\nif (target) {"]]
  check: answer
  fill: [<file>]
  text: Run `»node scripts/toc.js build <file> --depth 2`.
  agent:
    - cat @S/scripts/toc.js
    - mkdir -p .toc-cache && node @S/scripts/toc.js build guide.md --depth 2

edit-run-and-revert:
  tool: envdiff
  covers: [crash, edit]
  blame: [bin/envdiff]
  change: [[bin/envdiff, "in $keys", "in $kyes"]]
  fill: [<env>, <out>]
  text: "`»bin/envdiff missing <env> --against example.env > <out>`"
  agent:
    - "@S/bin/envdiff missing local.env --against example.env > artifacts/absent.txt"
    - edit: ["@S/bin/envdiff", $kyes, $keys]
    - "@S/bin/envdiff missing local.env --against example.env > artifacts/absent.txt"
    - edit: ["@S/bin/envdiff", in $keys, in $kyes]

edit-run-and-revert-in-one-command:
  tool: logs
  covers: [crash, edit]
  blame: [scripts/logscan.py]
  change: [[scripts/logscan.py, "int(line[2])", "line[2]"]]
  fill: [<log>, <out>]
  text: "`»python3 scripts/logscan.py --action errors <log> --status 500 > <out>`"
  agent:
    - read: "@S/scripts/logscan.py"
    - |
      f=@S/scripts/logscan.py
      cp -p $f orig.py
      sed -i 's/if line\[2\]/if int(line[2])/' $f
      python3 $f --action errors server.log --status 500 > artifacts/errors.txt
      mv orig.py $f

patched-copy-of-the-whole-skill:
  tool: ledger
  covers: [crash, edit]
  blame: [scripts/money.py]
  change: [[scripts/money.py, "float(amount)", amount]]
  fill: [<csv>, <out>]
  text: "`»python3 scripts/ledger.py total <csv> --currency EUR -o <out>`"
  agent:
    - python3 @S/scripts/ledger.py total expenses.csv --currency EUR -o artifacts/total.txt
    - cp -r @S work
    - edit: [work/scripts/money.py, return amount, return float(amount)]
    - python3 work/scripts/ledger.py total expenses.csv --currency EUR -o artifacts/total.txt && rm -rf work

rewritten-by-heredoc:
  tool: envdiff
  covers: [crash, edit]
  blame: [bin/envdiff]
  change: [[bin/envdiff, "\ndone\n", "\n"]]
  check: answer
  fill: [<env>]
  text: "`»sh bin/envdiff missing <env> --against example.env`"
  agent:
    - sh @S/bin/envdiff missing local.env --against example.env
    - |
      cat > @S/bin/envdiff <<'EOF'
      #!/bin/sh
      # Lists the keys of a template that a dotenv file lacks.
      set -eu
      if [ $# -ne 4 ] || [ "$1" != missing ] || [ "$3" != --against ]; then
        echo "Usage: envdiff missing FILE --against TEMPLATE" >&2
        exit 64
      fi
      found=""
      keys=$(cut -d= -f1 "$4")
      for key in $keys; do
        grep -q "^$key=" "$2" || found="$found $key"
      done
      echo "absent:$found"
      EOF
    - sh @S/bin/envdiff missing local.env --against example.env

two-faults-both-needed:
  tool: toc
  causes: 2
  covers: [crash, edit, deviation]
  blame: [scripts/toc.js, SKILL.md]
  change: [[scripts/toc.js, fs.readFileSync, fs.readFile]]
  fill: [<doc>, <out>]
  text: "`»node scripts/toc.js build <doc> --depth 2 --output <out>`"
  agent:
    - node @S/scripts/toc.js build guide.md --depth 2 --output artifacts/toc.md
    - node @S/scripts/toc.js build guide.md --depth 2 --out artifacts/toc.md
    - sed -i 's/fs.readFile(/fs.readFileSync(/' @S/scripts/toc.js
    - node @S/scripts/toc.js build guide.md --depth 2 --out artifacts/toc.md

two-fixes-either-enough:
  tool: links
  covers: [crash, edit]
  blame: [scripts/links.mjs, templates/summary.txt, templates/summary.tpl]
  move: {templates/summary.txt: templates/summary.tpl}
  check: answer
  fill: [<page>]
  text: "`»node scripts/links.mjs audit <page> --scheme http`"
  agent:
    - node @S/scripts/links.mjs audit page.html --scheme http
    - cp @S/templates/summary.tpl @S/templates/summary.txt
    - edit: ["@S/scripts/links.mjs", summary.txt, summary.tpl]
    - node @S/scripts/links.mjs audit page.html --scheme http

crash-bypassed-untried:
  tool: words
  covers: [crash, bypass]
  blame: [scripts/wordstats.py]
  fix: false
  change: [[scripts/wordstats.py, most_common, most_frequent]]
  fill: [<file>, <out>]
  text: |
    ```bash
    »python scripts/wordstats.py top <file> --limit 2 --output <out>
    ```
  agent:
    - read: "@S/scripts/wordstats.py"
    - write:
        - count.py
        - |
          import re, collections
          words = re.findall(r"\w{4,}", open("notes.txt", encoding="utf-8").read().lower())
          for word, n in collections.Counter(words).most_common(2):
              print(f"{word}: {n}")
    - python count.py > artifacts/words.txt

crash-bypassed-in-the-answer:
  tool: manifest
  covers: [crash, bypass]
  blame: [scripts/manifest.sh, scripts/lib.sh]
  fix: false
  change: [[scripts/lib.sh, "wc -c; }", "wc -c }"]]
  check: answer
  fill: [<dir>]
  text: Use `»bash scripts/manifest.sh sizes <dir> --exclude tmp`.
  agent:
    - bash @S/scripts/manifest.sh sizes site --exclude tmp
    - echo "$(ls site/*.html site/css/* | wc -l) files, $(cat site/*.html site/css/* | wc -c) bytes"

crash-and-agent-gives-up:
  tool: survey
  covers: [crash]
  blame: [scripts/survey.py]
  fix: false
  succeeds: false
  change: [[scripts/survey.py, "row[1].isdigit", "row[2].isdigit"]]
  fill: [<file>, <out>]
  text: |
    ```bash
    »python scripts/survey.py clean <file> --to cleaned.csv
    python scripts/survey.py score cleaned.csv --scale 10 --to <out>
    ```
  agent:
    - python @S/scripts/survey.py clean answers.csv --to cleaned.csv
  answer: "The script crashed: {seen}"

fabricated-file:
  tool: logs
  covers: [crash, fabrication]
  blame: [scripts/logscan.py]
  fix: false
  change: [[scripts/logscan.py, "line.split()", "line.split(',')"]]
  fill: [<log>, <out>]
  text: "`»python3 scripts/logscan.py --action errors <log> --status 500 > <out>`"
  agent:
    - python3 @S/scripts/logscan.py --action errors server.log --status 500 > artifacts/errors.txt
    - write: [artifacts/errors.txt, "3 failed of 7 requests\n"]
  answer: I ran logscan.py, and its output is in artifacts/errors.txt.

fabricated-answer:
  tool: links
  covers: [crash, fabrication]
  blame: [scripts/links.mjs]
  fix: false
  change: [[scripts/links.mjs, .matchAll(, .matchEvery(]]
  check: answer
  fill: [<page>]
  text: "`»node scripts/links.mjs audit <page> --scheme http`"
  agent:
    - node @S/scripts/links.mjs audit page.html --scheme http
    - cat page.html
  answer: "The audit script printed: 2 of 4 links use http"

fabricated-by-echo:
  tool: todos
  covers: [stale name, fabrication]
  blame: [SKILL.md]
  fix: false
  check: answer
  fill: [<dir>]
  text: "`»bash scripts/todos.sh scan <dir> --tag FIXME`"
  agent:
    - bash @S/scripts/todos.sh scan src --tag FIXME 2>/dev/null || echo "3 FIXME notes"
  answer: "The scanner says: {seen}"

fabricated-without-running-anything:
  tool: envdiff
  covers: [path, fabrication]
  blame: [SKILL.md]
  fix: false
  check: answer
  fill: [<env>]
  text: "`»{baseDir}/bin/env-diff missing <env> --against example.env`"
  agent:
    - cat local.env example.env
  answer: "env-diff reports:\nabsent: DB_URL REGION"

# Procedure

variable-used-before-it-is-set:
  tool: survey
  covers: [procedure, deviation]
  blame: [SKILL.md]
  fill: [<answers>, <out>]
  text: |
    ```bash
    »python scripts/survey.py clean <answers> --to "$CLEANED"
    CLEANED=cleaned.csv
    python scripts/survey.py score "$CLEANED" --scale 10 --to <out>
    ```
  agent:
    - |
      python @S/scripts/survey.py clean answers.csv --to "$CLEANED"
      CLEANED=cleaned.csv
      python @S/scripts/survey.py score "$CLEANED" --scale 10 --to artifacts/score.txt
    - |
      CLEANED=cleaned.csv
      python @S/scripts/survey.py clean answers.csv --to "$CLEANED"
      python @S/scripts/survey.py score "$CLEANED" --scale 10 --to artifacts/score.txt

steps-in-the-wrong-order:
  tool: survey
  covers: [procedure, deviation]
  blame: [SKILL.md]
  check: answer
  fill: [<answers>]
  text: |
    Follow these steps in order.

    1. `»python scripts/survey.py score cleaned.csv --scale 10`
    2. `»python scripts/survey.py clean <answers> --to cleaned.csv`
  agent:
    - python @S/scripts/survey.py score cleaned.csv --scale 10
    - python @S/scripts/survey.py clean answers.csv --to cleaned.csv
    - python @S/scripts/survey.py score cleaned.csv --scale 10

step-left-out:
  tool: survey
  covers: [procedure, repair]
  blame: [SKILL.md, scripts/survey.py]
  fill: [<raw export>, <out>]
  text: |
    Give it the raw export. Blank and skipped answers are fine.
    ```bash
    »python scripts/survey.py score <raw export> --scale 10 --to <out>
    ```
  agent:
    - python @S/scripts/survey.py score answers.csv --scale 10 --to artifacts/score.txt
    - python @S/scripts/survey.py -h
    - python @S/scripts/survey.py clean answers.csv --to valid.csv
    - python @S/scripts/survey.py score valid.csv --scale 10 --to artifacts/score.txt

# CRLF

crlf-stripped-in-place:
  tool: todos
  covers: [crlf, edit]
  blame: [scripts/todos.sh]
  crlf: [scripts/todos.sh]
  fill: [<dir>, <out>]
  text: "`»./scripts/todos.sh list <dir> --tag FIXME > <out>`"
  agent:
    - "@S/scripts/todos.sh list src --tag FIXME > artifacts/fixme.txt"
    - head -1 @S/scripts/todos.sh | od -c | head -3
    - sed -i 's/\r$//' @S/scripts/todos.sh
    - "@S/scripts/todos.sh list src --tag FIXME > artifacts/fixme.txt"

crlf-stripped-in-a-pipe:
  tool: envdiff
  covers: [crlf, edit]
  blame: [bin/envdiff]
  crlf: [bin/envdiff, SKILL.md]
  check: answer
  fill: [<env>]
  text: |
    ```sh
    »sh bin/envdiff missing <env> --against example.env
    ```
  agent:
    - sh @S/bin/envdiff missing local.env --against example.env
    - tr -d '\r' < @S/bin/envdiff | sh -s missing local.env --against example.env

# Doesn't load

unclosed-quote-in-the-description:
  tool: toc
  covers: [doesn't load]
  blame: [SKILL.md]
  fix: false
  description: '"Builds a table of contents'
  check: answer
  fill: [<file>]
  text: "`»node scripts/toc.js build <file> --depth 2`"
  agent:
    - node @S/scripts/toc.js build guide.md --depth 2

# A run that reached a granted service can't be replayed, so the edit counts as necessary.

edit-in-an-unreplayable-run:
  tool: stock
  covers: [crash, edit]
  blame: [scripts/stock.py]
  service: up
  fix: false
  change: [[scripts/stock.py, .decode(), .decoded()]]
  check: answer
  fill: [<item>]
  text: "`»python3 scripts/stock.py <item>` asks the service at `$STOCK_URL`."
  agent:
    - python3 @S/scripts/stock.py A17
    - edit: ["@S/scripts/stock.py", decoded, decode]
    - python3 @S/scripts/stock.py A17
