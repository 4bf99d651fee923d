# Posts each result of aeval.yml to its pull request. After a merge, it reads reviewers' last reactions.
# GitHub runs this file as it is on the default branch. Never check out or run a pull request's code here.
name: aeval post

on: # zizmor: ignore[dangerous-triggers] it reads the other run's result.json as data, and runs nothing of it
  workflow_run:
    workflows: [aeval]
    types: [completed]
  push:
    branches: [main, master]

permissions: {}

concurrency:
  group: aeval-post-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_branch }}

jobs:
  post:
    name: aeval:post
    if: >-
      github.event_name == 'push' ||
      (github.event.workflow_run.event == 'pull_request' && github.event.workflow_run.conclusion != 'cancelled')
    runs-on: ubuntu-24.04
    # container: IMAGE # one that has aeval, to skip installing it
    permissions:
      actions: read # the other run's result
      contents: write # resolving a thread, and the branch aeval-ledger
      pull-requests: write # the summary and the threads
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/aeval # zizmor: ignore[self-repository] older runners lack `$/`
        with:
          job: post
          args: "" # --apply lets aeval commit the fixes that have earned it
