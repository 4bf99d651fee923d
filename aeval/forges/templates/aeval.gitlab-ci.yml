# aeval's jobs for merge request pipelines. Include this file, and override keys in your own.
#
#   aeval:run, aeval:check   red when something couldn't be judged: the environment, a key, a contract
#   aeval:verdict            red when a skill has a defect
#   aeval:post               joins the results, publishes the reports and writes to the merge request

variables:
  AEVAL_SOURCE: ""  # whatever `pip install` accepts; not needed if the image already has aeval
  AEVAL_IMAGE: python:3.12
  AEVAL_ARGS: ""  # for `aeval run`, such as --skip-tag gpu
  AEVAL_POST_ARGS: ""  # --apply lets aeval commit the fixes that have earned it

.aeval:
  stage: test
  image: $AEVAL_IMAGE
  inherit:
    default: [tags]
  rules:
    - if: $CI_MERGE_REQUEST_IID
  variables:
    GIT_DEPTH: "0"

.aeval-steps:
  # Each job installs its own copy, so that none runs code that another could have written. It goes outside
  # the checkout, and -I keeps the merge request's files from being imported.
  install: &aeval-install |
    install_aeval() {  # $1: a pattern for the packages that this job has no use for
      if command -v aeval > /dev/null; then return; fi
      test -n "$AEVAL_SOURCE" || { echo "Set AEVAL_SOURCE to where pip can install aeval from." >&2; exit 2; }
      venv=$(mktemp -d)
      pip="python3 -I -m pip --python $venv --disable-pip-version-check install --quiet --no-compile"
      python3 -I -m venv --without-pip "$venv"
      env -u GITLAB_TOKEN $pip --no-deps "$AEVAL_SOURCE"
      extra=$(echo "$AEVAL_SOURCE" | sed -n 's/.*\[\([a-z]*\)\].*/\1/p')  # as in aeval[bedrock]
      cat "$venv"/lib/*/site-packages/aeval-*/METADATA | sed -n "s/; extra == '$extra'//; s/^Requires-Dist: //p" | grep -viE "^($1)\b" > "$venv/needs"
      env -u GITLAB_TOKEN $pip --no-warn-conflicts -r "$venv/needs"
      mkdir "$venv/path" && ln -s "$venv/bin/aeval" "$venv/path/" && export PATH="$venv/path:$PATH"
    }
    for_models='anthropic|openai|genai-prices|httpx2|boto3|google-auth'
    for_skills="$for_models|jsonschema|pip|pytest|uv"
  # A defect (exit 1) is left for aeval:verdict, so that the two kinds of red are different jobs.
  judge: &aeval-judge |
    rm -rf .aeval/parts && mkdir -p "$part" && echo '*' > .aeval/.gitignore && touch "$part/started"
    judge() {
      code=0
      aeval "$@" --out "$part" || code=$?
      rm -rf .aeval/cache/dependencies || true  # restored ones are never trusted, so don't carry them
      # A skill's own verdict, since an unreadable contract (exit 2) may stand beside a defect.
      if [ -f "$part/result.json" ] && { [ "$code" = 1 ] || grep -qE '^ {6}"verdict": "fail"' "$part/result.json"; }; then
        echo "$CI_JOB_NAME found a defect." | tee "$part/defect"
        echo "aeval:verdict will fail."
        if [ "$code" = 1 ]; then code=0; fi
      fi
      exit "$code"
    }

.aeval-judge:
  extends: .aeval
  needs: []
  interruptible: true
  cache:
    key: aeval-$CI_COMMIT_REF_SLUG-$CI_JOB_NAME_SLUG
    paths: [.aeval/cache/]
    when: always
  artifacts:
    when: always
    paths: [.aeval/parts/]
    expire_in: 1 week

aeval:check:
  extends: .aeval-judge
  script:
    - unset GITLAB_TOKEN
    - *aeval-install
    - part=.aeval/parts/check
    - *aeval-judge
    - install_aeval "$for_models|python-gitlab"
    - judge check

# To shard it, set `parallel:` on this job in your own file.
aeval:run:
  extends: .aeval-judge
  script:
    - unset GITLAB_TOKEN
    - *aeval-install
    - part=.aeval/parts/run-$CI_JOB_NAME_SLUG-${CI_NODE_INDEX:-1}
    - *aeval-judge
    - install_aeval python-gitlab
    # With no key, use no model: if none was asked for, or in a fork, which never gets the project's keys.
    - export AEVAL_FALLBACK=literal
    - judge run $AEVAL_ARGS

aeval:verdict:
  extends: .aeval
  needs: ["aeval:check", "aeval:run"]
  rules:
    - if: $CI_MERGE_REQUEST_IID
      when: always
  interruptible: true
  variables:
    GIT_DEPTH: "1"
  script:
    - unset GITLAB_TOKEN
    - ls .aeval/parts/check/started .aeval/parts/run-*/started > /dev/null  # without their artifacts, never pass
    - if ! cat .aeval/parts/*/defect 2> /dev/null; then echo "No defect was found in what could be judged."; exit 0; fi
    # The verdict is in. aeval is installed only to show the defects, each once.
    - *aeval-install
    - install_aeval "$for_skills|python-gitlab"
    - aeval merge .aeval/parts/*/result.json || true
    - exit 1

# On the default branch it tests nothing, and reads reviewers' late reactions to earlier threads.
aeval:post:
  extends: .aeval
  needs:
    - { job: "aeval:check", optional: true }
    - { job: "aeval:run", optional: true }
  rules:
    - if: $CI_MERGE_REQUEST_IID
      when: always
    - if: $CI_COMMIT_BRANCH && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: always
  # Scope GITLAB_TOKEN to this environment, and no other job is ever given it.
  environment:
    name: aeval
    action: access
  resource_group: aeval-post-$CI_COMMIT_REF_SLUG
  interruptible: false
  # Failing to post is a warning: it changes no verdict.
  allow_failure:
    exit_codes: 75
  script:
    # The Code Quality widget lists what differs from the target branch's report, so that needs one, though empty.
    - if [ -z "$CI_MERGE_REQUEST_IID" ]; then mkdir -p .aeval && echo '[]' > .aeval/codequality.json; fi
    - if [ -z "$CI_MERGE_REQUEST_IID$GITLAB_TOKEN" ]; then exit 0; fi
    - *aeval-install
    - install_aeval "$for_skills"
    - rm -f .aeval/result.json
    - if [ -n "$CI_MERGE_REQUEST_IID" ]; then aeval merge .aeval/parts/check .aeval/parts/run-* || test -f .aeval/result.json; fi
    - aeval post $AEVAL_POST_ARGS || exit 75
  artifacts:
    when: always
    expose_as: aeval report
    paths: [.aeval/report.html, .aeval/result.json]
    reports:
      junit: .aeval/junit.xml
      codequality: .aeval/codequality.json
