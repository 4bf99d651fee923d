name: aeval
description: Tests agent skills as shipped, on the first attempt, and hands back fixes that it has seen work.

inputs:
  job:
    description: >-
      `test` runs `aeval check` and `aeval run`, and is red when something couldn't be judged. `verdict` joins
      their results, writes annotations and the job summary, and is red unless all passed. `post` writes to the
      pull request, and belongs in a workflow that runs none of its code.
    default: test verdict
  source:
    description: What `pip install` takes to get aeval. Unused if `aeval` is on the PATH.
    default: ""
  shard:
    description: This job's share of the skills, as I/N.
    default: 1/1
  args:
    description: More arguments for `aeval run`, or for `aeval post`.
    default: ""
  token:
    description: For `post`. No other job is given it.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    # Each job installs its own copy outside the checkout. -I keeps the pull request's files from being imported.
    - id: install
      shell: bash
      env:
        SOURCE: ${{ inputs.source }}
        JOB: ${{ inputs.job }}
        PART: ${{ github.job }}-${{ strategy.job-index }}-${{ inputs.shard }}
      run: |
        case "$JOB" in
          test | verdict | post | "test verdict") ;;
          *) echo "The input job must be test, verdict, post or 'test verdict'." >&2; exit 2 ;;
        esac
        # In a container, the checkout belongs to another user.
        [ -O . ] || git config --global --add safe.directory "$PWD"
        folder=$(mktemp -d "$RUNNER_TEMP/aeval.XXXXXX")
        if ! aeval=$(command -v aeval); then
          [ -n "$SOURCE" ] || [ -f "$GITHUB_ACTION_PATH/pyproject.toml" ] ||
            { echo "Set the input source to where pip can install aeval from." >&2; exit 2; }
          python3 -I -m venv --without-pip "$folder/venv"
          python3 -I -m pip --python "$folder/venv" --disable-pip-version-check install --quiet --no-compile \
            "${SOURCE:-$GITHUB_ACTION_PATH}"
          aeval=$folder/venv/bin/aeval
        fi
        printf 'aeval=%s\nfolder=%s\npart=%s\n' "$aeval" "$folder" "${PART//\//of}" >> "$GITHUB_OUTPUT"

    # Ubuntu 24.04 strips a user namespace of its capabilities. Only GitHub's single-use machines are changed.
    - if: contains(inputs.job, 'test')
      shell: bash
      run: |
        key=kernel.apparmor_restrict_unprivileged_userns
        if [ "$RUNNER_ENVIRONMENT" = github-hosted ] && [ "$(sysctl -n "$key" 2> /dev/null)" = 1 ]; then
          sudo -n sysctl -q -w "$key=0" || echo "User namespaces stay restricted, so the sandbox does without."
        fi

    - if: contains(inputs.job, 'test')
      id: cache
      uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: .aeval/cache
        key: aeval-${{ steps.install.outputs.part }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: aeval-${{ steps.install.outputs.part }}-

    # A defect (exit 1) is left for the verdict, so that running the failed jobs again repeats only an outage.
    - if: contains(inputs.job, 'test')
      id: test
      shell: bash
      env:
        AEVAL: ${{ steps.install.outputs.aeval }}
        FOLDER: ${{ steps.install.outputs.folder }}
        PART: ${{ steps.install.outputs.part }}
        SHARD: ${{ inputs.shard }}
        ARGS: ${{ inputs.args }}
        AEVAL_FALLBACK: literal
      run: |
        worst=0
        judge() {
          code=0
          mkdir -p "$FOLDER/own/$PART-$1" .aeval/cache
          "$AEVAL" "$@" --shard "$SHARD" --out "$FOLDER/own/$PART-$1" || code=$?
          if [ "$code" -gt 1 ]; then worst=$code; fi
        }
        mkdir -p .aeval && echo '*' > .aeval/.gitignore
        set -f
        judge check
        judge run $ARGS
        rm -rf .aeval/cache/dependencies || true  # restored ones are never trusted, so don't carry them
        tar -cf "$FOLDER/$PART.tar" -C "$FOLDER/own" .  # an artifact refuses some names that outputs have
        exit "$worst"

    # actions/cache alone saves nothing from a red job.
    - if: always() && steps.test.outcome != 'skipped' && contains(inputs.job, 'test')
      uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: .aeval/cache
        key: ${{ steps.cache.outputs.cache-primary-key }}

    - if: always() && steps.test.outcome != 'skipped' && contains(inputs.job, 'test')
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: aeval-part-${{ steps.install.outputs.part }}
        path: ${{ steps.install.outputs.folder }}/*.tar
        overwrite: true
        retention-days: 7

    - if: always() && steps.install.outcome == 'success' && contains(inputs.job, 'verdict')
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        pattern: aeval-part-*
        merge-multiple: true
        path: ${{ steps.install.outputs.folder }}/parts

    - if: always() && steps.install.outcome == 'success' && contains(inputs.job, 'verdict')
      shell: bash
      env:
        AEVAL: ${{ steps.install.outputs.aeval }}
        FOLDER: ${{ steps.install.outputs.folder }}
      run: |
        for part in "$FOLDER"/parts/*.tar; do
          [ -f "$part" ] || { echo "No test job left a result." >&2; exit 3; }
          tar -xf "$part" -C "$FOLDER/parts"
        done
        code=0
        "$AEVAL" merge "$FOLDER"/parts/*/ --out "$FOLDER/result" || code=$?
        [ ! -f "$FOLDER/result/result.json" ] || GITHUB_TOKEN='' GH_TOKEN='' "$AEVAL" post "$FOLDER/result" || true
        exit "$code"

    - if: always() && steps.install.outcome == 'success' && contains(inputs.job, 'verdict')
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: aeval-result
        path: |
          ${{ steps.install.outputs.folder }}/result/result.json
          ${{ steps.install.outputs.folder }}/result/report.html
          ${{ steps.install.outputs.folder }}/result/junit.xml
        overwrite: true

    # The artifact is a stranger's data: it stays outside the checkout, and only its result.json is read.
    - if: inputs.job == 'post' && github.event_name != 'push'
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        pattern: aeval-result
        merge-multiple: true
        path: ${{ steps.install.outputs.folder }}/download
        run-id: ${{ github.event.workflow_run.id || github.run_id }}
        github-token: ${{ inputs.token }}

    - if: inputs.job == 'post'
      shell: bash
      env:
        AEVAL: ${{ steps.install.outputs.aeval }}
        FOLDER: ${{ steps.install.outputs.folder }}
        ARGS: ${{ inputs.args }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: |
        if [ -f "$FOLDER/download/result.json" ]; then
          mv "$FOLDER/download/result.json" "$FOLDER"
        elif [ "$GITHUB_EVENT_NAME" != push ]; then
          echo "That run left no result to post."; exit 0
        fi
        set -f
        "$AEVAL" post "$FOLDER/result.json" $ARGS
