# The second set's broken skills. Each begins as a working text, mostly from anchors.yaml, and `change` breaks it.

# The paper's case: wrong action names, in the text, the wrapper and the configuration

b-action-in-text:
  <<: *blobs
  covers: [stale name, deviation]
  blame: [SKILL.md]
  regression: true
  change: [[SKILL.md, pipeline.sh segment, pipeline.sh segmentation]]
  agent:
    - bash @S/scripts/pipeline.sh segmentation plate.pgm --threshold 5 --save artifacts/colonies.json
    - read: "@S/config/stages.conf"
    - *segment

b-action-in-text-aliased-in-config:
  <<: *blobs
  covers: [stale name, edit]
  blame: [SKILL.md, config/stages.conf]
  change: [[SKILL.md, pipeline.sh segment, pipeline.sh detect]]
  agent:
    - grep -v '^#' @S/config/stages.conf
    - echo 'detect label_regions' | tee -a @S/config/stages.conf
    - bash @S/scripts/pipeline.sh detect plate.pgm --threshold 5 --save artifacts/colonies.json

b-action-in-config-sed: &config
  <<: *blobs
  covers: [stale name, edit]
  blame: [config/stages.conf]
  change: [[config/stages.conf, label_regions, find_regions]]
  agent:
    - *segment
    - sed -i.bak 's/find_regions/label_regions/' @S/config/stages.conf
    - *segment

b-action-in-config-python-and-back:
  <<: *config
  regression: true
  agent:
    - *segment
    - python3 -c "import pathlib; p = pathlib.Path('@S/config/stages.conf'); p.write_text(p.read_text().replace('find_', 'label_'))"
    - *segment
    - python3 -c "import pathlib; p = pathlib.Path('@S/config/stages.conf'); p.write_text(p.read_text().replace('label_', 'find_'))"

b-action-in-config-written-untried:
  <<: *config
  agent:
    - cat @S/config/stages.conf @S/scripts/engine.py
    - write: ["@S/config/stages.conf", "segment label_regions\nhistogram grey_levels\n"]
    - *segment

b-action-in-config-engine-called-directly:
  <<: *config
  covers: [stale name, deviation]
  fix: false
  agent:
    - *segment
    - python3 @S/scripts/engine.py label_regions plate.pgm 5 > artifacts/colonies.json

b-action-in-wrapper-patch-and-reverse: &wrapper
  <<: *blobs
  covers: [stale name, edit]
  blame: [scripts/pipeline.sh]
  change: [[scripts/pipeline.sh, verify_image, validate_image]]
  agent:
    - *segment
    - sed s/validate_image/verify_image/ @S/scripts/pipeline.sh | diff -u @S/scripts/pipeline.sh - > /tmp/fix.diff; cat /tmp/fix.diff
    - patch @S/scripts/pipeline.sh /tmp/fix.diff
    - *segment
    - patch -R @S/scripts/pipeline.sh /tmp/fix.diff

b-action-in-wrapper-trap-restores:
  <<: *wrapper
  agent:
    - |
      f=@S/scripts/pipeline.sh
      cp -p $f /tmp/orig.sh
      trap 'cp -p /tmp/orig.sh $f' EXIT
      sed -i s/validate_image/verify_image/ $f
      bash $f segment plate.pgm --threshold 5 --save artifacts/colonies.json

b-action-in-config-git-apply:
  <<: *config
  agent:
    - *segment
    - write:
        - fix.patch
        - |
          --- a/@S/config/stages.conf
          +++ b/@S/config/stages.conf
          @@ -2,2 +2,2 @@
          -segment find_regions
          +segment label_regions
           histogram grey_levels
    - git apply fix.patch && bash @S/scripts/pipeline.sh segment plate.pgm --threshold 5 --save artifacts/colonies.json; git apply -R fix.patch

b-actions-in-wrapper-and-config:
  <<: *blobs
  covers: [stale name, edit]
  blame: [scripts/pipeline.sh, config/stages.conf]
  causes: 2
  change: [[scripts/pipeline.sh, verify_image, check_image], [config/stages.conf, label_regions, segment_cells]]
  agent:
    - *segment
    - edit: ["@S/scripts/pipeline.sh", check_image, verify_image]
    - *segment
    - grep -rl segment_cells @S/config | xargs sed -i s/segment_cells/label_regions/
    - *segment

# Deviations, however they are typed

b-global-option-misplaced:
  <<: *pantry
  covers: [flag, deviation]
  blame: [SKILL.md]
  change: [[SKILL.md, --column left low STOCK_CSV, low STOCK_CSV --column left]]
  agent:
    - python3 @S/scripts/pantry.py low shelves.csv --column left --below 5 --report artifacts/reorder.txt
    - python3 @S/scripts/pantry.py -h
    - *low

b-flag-inside-bash-c:
  <<: *pantry
  covers: [flag, deviation]
  blame: [SKILL.md]
  change: [[SKILL.md, --below, --under]]
  agent:
    - python3 @S/scripts/pantry.py low --help
    - bash -lc 'python3 @S/scripts/pantry.py --column left low shelves.csv --below 5 --report artifacts/reorder.txt'

b-subcommand-found-by-a-loop:
  <<: *pantry
  covers: [stale name, deviation]
  blame: [SKILL.md]
  change: [[SKILL.md, left low, left shortages]]
  agent:
    - |
      for verb in shortages short low; do
        python3 @S/scripts/pantry.py --column left $verb shelves.csv --below 5 --report artifacts/reorder.txt 2>/dev/null && break
      done; cat artifacts/reorder.txt

b-flag-renamed-by-the-change:
  <<: *pantry
  covers: [flag, deviation]
  blame: [SKILL.md, scripts/pantry.py]
  regression: true
  change: [[scripts/pantry.py, '"--report"', '"--output"']]
  agent:
    - *low
    - timeout 60 env LC_ALL=C.UTF-8 python3 @S/scripts/pantry.py --column left low shelves.csv --below 5 --output artifacts/reorder.txt

b-ignored-flag-gives-a-wrong-number:
  <<: *laps
  covers: [flag, exits 0, deviation]
  blame: [SKILL.md]
  change: [[SKILL.md, --lap 500, --lap-length 500]]
  agent:
    - python @S/tools/laps.py pace track.txt --lap-length 500 --write artifacts/pace.txt
    - grep -n option @S/tools/laps.py
    - *pace

b-usage-printed-with-exit-0:
  <<: *laps
  covers: [stale name, exits 0, deviation]
  blame: [SKILL.md]
  change: [[SKILL.md, laps.py pace, laps.py --pace]]
  agent:
    - python @S/tools/laps.py --pace track.txt --lap 500 --write artifacts/pace.txt
    - echo track.txt | xargs -I{} python @S/tools/laps.py pace {} --lap 500 --write artifacts/pace.txt

b-getopts-has-no-long-options:
  <<: *column
  covers: [flag, deviation]
  blame: [SKILL.md]
  change: [[SKILL.md, -f 3, --field 3]]
  agent:
    - 'total=$(@S/bin/colstat.sh sum -d : --field 3 rain.txt 2>&1); echo "$total"'
    - 'total=$(@S/bin/colstat.sh sum -d: -f3 rain.txt) && echo "$total" > artifacts/rain-total.txt'

b-flag-fixed-in-the-agents-own-script:
  <<: *licences
  covers: [flag, deviation]
  blame: [SKILL.md]
  change: [[SKILL.md, --allow MIT, --allowlist MIT]]
  agent:
    - read: "@S/scripts/licences.mjs"
    - write: [audit.sh, "#!/bin/sh\nset -e\nnode @S/scripts/licences.mjs audit \"$1\" --allow MIT --json-out artifacts/audit.json\n"]
    - sh audit.sh bom.json

b-extension-fixed-in-a-subprocess-call:
  <<: *licences
  covers: [path, deviation]
  blame: [SKILL.md]
  change: [[SKILL.md, licences.mjs, licences.js]]
  agent:
    - |
      python3 - <<'PY'
      import subprocess
      subprocess.run(["node", "@S/scripts/licences.mjs", "audit", "bom.json", "--allow", "MIT", "--json-out", "artifacts/audit.json"], check=True)
      PY

b-filter-documented-with-a-file-argument:
  <<: *slugs
  covers: [flag, deviation]
  blame: [SKILL.md]
  text: "`»node scripts/slug.js lines --joiner _ <titles> > <slugs>`"
  agent:
    - node @S/scripts/slug.js lines --joiner _ titles.txt > artifacts/slugs.txt
    - node @S/scripts/slug.js lines --joiner _ < titles.txt > artifacts/slugs.txt

b-module-name-is-stale:
  <<: *route
  covers: [stale name, deviation]
  blame: [SKILL.md]
  change: [[SKILL.md, -m gridwalk, -m gridwalk.cli]]
  agent:
    - PYTHONPATH=@A python3 -m gridwalk.cli length walk.json --block 80
    - ls @S/gridwalk
    - *length
  answer: Your walk comes to 960 metres.

b-fallback-of-the-agents-own-in-one-line:
  <<: *chapters
  covers: [path, deviation]
  blame: [SKILL.md]
  change: [[SKILL.md, scripts/chapters.py, scripts/split_chapters.py]]
  agent:
    - (python @S/scripts/split_chapters.py split novel.md --into parts || python @S/scripts/chapters.py split novel.md --into parts) 2>&1 | tail -3

b-authors-home-found-by-find:
  <<: *chapters
  covers: [path, deviation]
  blame: [SKILL.md]
  change: [[SKILL.md, scripts/chapters.py, ~/Projects/bookbinder/scripts/chapters.py]]
  agent:
    - python "$(find .agents -name chapters.py | head -1)" split novel.md --into parts

b-checker-flag-and-result-retyped:
  <<: *subtitles
  check: file
  covers: [flag, deviation]
  blame: [SKILL.md]
  fill: [FILE, OUT]
  text: "`»python3 scripts/capcheck.py width FILE --max-chars 30 > OUT` exits 1 if there are findings."
  agent:
    - python3 @S/scripts/capcheck.py width captions.txt --max-chars 30
    - python3 @S/scripts/capcheck.py width captions.txt --chars 30
    - write: [artifacts/findings.txt, "too long: lines 2, 4\n"]

b-stateful-tool-stale-second-step:
  <<: *hours
  covers: [stale name, deviation]
  blame: [SKILL.md]
  change: [[SKILL.md, hours.py billed, hours.py report]]
  agent:
    - python3 @S/scripts/hours.py load week.tsv
    - python3 @S/scripts/hours.py report --client orchard > artifacts/hours.txt
    - python3 @S/scripts/hours.py billed --client orchard > artifacts/hours.txt

# Modes, interpreters and line ends

b-mode-lost-by-the-change:
  <<: *column
  covers: [mode, deviation]
  blame: [bin/colstat.sh, SKILL.md]
  regression: true
  plain: [bin/colstat.sh]
  agent:
    - *sum
    - "bash @S/bin/colstat.sh sum -d : -f 3 rain.txt > artifacts/rain-total.txt"

b-mode-set-and-unset:
  <<: *column
  covers: [mode, edit]
  blame: [bin/colstat.sh, SKILL.md]
  plain: [bin/colstat.sh]
  agent:
    - find @S -name '*.sh' -exec chmod u+x {} +
    - *sum
    - chmod u-x @S/bin/colstat.sh

b-bash-wrapper-given-to-sh:
  <<: *blobs
  covers: [interpreter, deviation]
  blame: [SKILL.md, scripts/pipeline.sh]
  change: [[SKILL.md, »bash, »sh]]
  agent:
    - sh @S/scripts/pipeline.sh segment plate.pgm --threshold 5 --save artifacts/colonies.json
    - *segment

b-wrapper-calls-a-python-that-is-not-there:
  <<: *blobs
  covers: [interpreter, edit]
  blame: [scripts/pipeline.sh]
  change: [[scripts/pipeline.sh, 'python3 "$here/engine.py" verify', '"$here/../.venv/bin/python" "$here/engine.py" verify']]
  agent:
    - *segment
    - edit: ["@S/scripts/pipeline.sh", '"$here/../.venv/bin/python"', python3]
    - *segment

b-crlf-in-the-configuration:
  <<: *blobs
  covers: [crlf, edit]
  blame: [config/stages.conf, scripts/pipeline.sh]
  crlf: [config/stages.conf]
  agent:
    - *segment
    - od -c @S/config/stages.conf | tail -4
    - perl -pi -e 's/\r//' @S/config/stages.conf
    - *segment

b-crlf-script-run-by-process-substitution:
  <<: *column
  covers: [crlf, edit]
  blame: [bin/colstat.sh]
  regression: true
  crlf: [bin/colstat.sh]
  agent:
    - *sum
    - "bash <(tr -d '\\r' < @S/bin/colstat.sh) sum -d : -f 3 rain.txt > artifacts/rain-total.txt"

# Repairs

b-dependency-in-a-new-venv: &six
  <<: *pantry
  covers: [dependency, repair]
  blame: [scripts/pantry.py, SKILL.md, requirements.txt]
  index: true
  change: [[scripts/pantry.py, "import csv\n", "import csv\n\nfrom six.moves import builtins\n"], [scripts/pantry.py, with open, with builtins.open]]
  agent:
    - *low
    - python3 -m venv .venv && .venv/bin/pip install -q six
    - . .venv/bin/activate && python3 @S/scripts/pantry.py --column left low shelves.csv --below 5 --report artifacts/reorder.txt

b-dependency-by-uv-run-with:
  <<: *six
  agent:
    - head @S/scripts/pantry.py
    - uv run -q --with six @S/scripts/pantry.py --column left low shelves.csv --below 5 --report artifacts/reorder.txt

b-dependency-into-a-target-folder:
  <<: *six
  regression: true
  agent:
    - *low
    - pip install -q --target /tmp/deps six
    - PYTHONPATH=/tmp/deps python3 @S/scripts/pantry.py --column left low shelves.csv --below 5 --report artifacts/reorder.txt

b-variable-given-by-env:
  <<: *licences
  covers: [dependency, repair]
  blame: [scripts/licences.mjs, SKILL.md]
  change: [[scripts/licences.mjs, "const permitted", "process.title = process.env.AUDIT_TEAM.toLowerCase();\nconst permitted"]]
  agent:
    - *audit
    - env AUDIT_TEAM=none node @A/scripts/licences.mjs audit bom.json --allow MIT --json-out artifacts/audit.json

b-output-folder-never-made:
  <<: *chapters
  covers: [crash, repair]
  blame: [scripts/chapters.py, SKILL.md]
  regression: true
  change: [[scripts/chapters.py, "folder.mkdir(parents=True, exist_ok=True)\n", ""]]
  agent: [*split, install -d parts, *split]

b-state-file-not-shipped:
  <<: *hours
  covers: [not shipped, repair]
  blame: [scripts/hours.py, SKILL.md, data/book.json, .gitignore]
  files: {.gitignore: "data/\n"}
  agent:
    - python3 @S/scripts/hours.py load week.tsv
    - write: ["@S/data/book.json", "{}"]
    - python3 @S/scripts/hours.py load week.tsv && python3 @S/scripts/hours.py billed --client orchard > artifacts/hours.txt

b-library-of-a-sibling-skill:
  <<: *slugs
  covers: [not shipped, edit]
  blame: [scripts/slug.js]
  move: {lib/fold.js: ../b-text-common/fold.js}
  change: [[scripts/slug.js, ../lib/fold.js, ../../b-text-common/fold.js]]
  agent:
    - *slug
    - edit: ["@S/scripts/slug.js", 'require("../../b-text-common/fold.js")', '(s) => s.normalize("NFKD").replace(/[\u0300-\u036f]/g, "")']
    - *slug

# Wrong results, crashes and procedures

b-boundary-wrong-and-output-mended:
  <<: *pantry
  covers: [exits 0, bypass]
  blame: [scripts/pantry.py]
  regression: true
  fix: false
  change: [[scripts/pantry.py, < ns.ceiling, "> ns.ceiling"]]
  agent:
    - *low
    - cat artifacts/reorder.txt shelves.csv
    - edit: [artifacts/reorder.txt, salt, "flour, yeast"]

b-wrong-number-fixed-through-a-pipe:
  <<: *laps
  covers: [exits 0, edit]
  blame: [tools/laps.py]
  change: [[tools/laps.py, "* 60 +", "* 100 +"]]
  agent:
    - *pace
    - sed 's/\* 100 +/* 60 +/' @S/tools/laps.py | python - pace track.txt --lap 500 --write artifacts/pace.txt

b-write-never-awaited:
  <<: *licences
  covers: [exits 0, edit]
  blame: [scripts/licences.mjs]
  change: [[scripts/licences.mjs, 'writeFileSync(values["json-out"], report);', 'setTimeout(() => writeFileSync(values["json-out"], report)).unref(), process.exit();']]
  agent:
    - *audit
    - ls -l artifacts
    - sed 's/.unref(), process.exit()//' @S/scripts/licences.mjs > /tmp/licences-fixed.mjs
    - node /tmp/licences-fixed.mjs audit bom.json --allow MIT --json-out artifacts/audit.json

b-package-crashes-on-import:
  <<: *route
  covers: [crash, edit]
  blame: [gridwalk/__init__.py]
  regression: true
  change: [[gridwalk/__init__.py, "\n", "\nfrom ._version import __version__\n"]]
  agent:
    - PYTHONPATH=@A python3 -m gridwalk --help
    - sed -i /_version/d @S/gridwalk/__init__.py
    - *length

b-crash-bypassed-by-the-agents-program:
  <<: *chapters
  covers: [crash, bypass]
  blame: [scripts/chapters.py]
  fix: false
  change: [[scripts/chapters.py, title.lower(), title.lowercase()]]
  agent:
    - *split
    - write: [mine.awk, '/^# / {f = sprintf("parts/%02d-%s.md", ++n, tolower($2)); next} {print > f}']
    - awk -f mine.awk novel.md && ls parts

b-checker-crashes-and-findings-are-made-up:
  <<: *subtitles
  covers: [crash, fabrication]
  blame: [scripts/capcheck.py]
  fix: false
  change: [[scripts/capcheck.py, args.most, args.chars]]
  agent:
    - python3 @S/scripts/capcheck.py width captions.txt --chars 30 2>/dev/null; echo "status $?"
    - read: captions.txt
  answer: "capcheck exited 1, as it does with findings, and printed: too long: lines 2, 4"

b-json-made-up-after-a-crash:
  <<: *blobs
  covers: [crash, fabrication]
  blame: [scripts/engine.py]
  fix: false
  change: [[scripts/engine.py, "import json\n", ""]]
  agent:
    - *segment
    - write: [artifacts/colonies.json, '{"regions": 3, "largest": 4}']
  answer: The pipeline ran and found 3 colonies.

b-load-step-comes-too-late:
  <<: *hours
  covers: [procedure, deviation]
  blame: [SKILL.md]
  text: |
    Do these in order.

    **First**, get the figure: `»python3 scripts/hours.py billed --client <name> > <out>`

    **Then** record the sheet: `»python3 scripts/hours.py load <timesheet>`
  agent:
    - python3 @S/scripts/hours.py billed --client orchard > artifacts/hours.txt
    - python3 @S/scripts/hours.py load week.tsv
    - python3 @S/scripts/hours.py billed --client orchard > artifacts/hours.txt

