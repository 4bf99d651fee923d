# Tests the skills that a pull request touches. Make `aeval:verdict` a required check.
# It can write nothing: aeval-post.yml posts its result, and finds it by this name.
name: aeval

on:
  pull_request:
  merge_group:

permissions:
  contents: read

concurrency:
  group: aeval-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: aeval:test
    runs-on: ubuntu-24.04
    # container: IMAGE # one that has aeval, to skip installing it
    strategy:
      fail-fast: false
      matrix:
        shard: [1/1] # for three shards: [1/3, 2/3, 3/3]
    steps:
      # This is the merge with the target, which has the action even if the branch is older.
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          lfs: true # needs git-lfs, in a container too; delete it if no skill has a file in Git LFS
          persist-credentials: false
      # Install what your skills need here.
      - uses: ./.github/actions/aeval # zizmor: ignore[self-repository] older runners lack `$/`
        with:
          job: test
          shard: ${{ matrix.shard }}
          args: "" # for `aeval run`, such as --skip-tag gpu
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}

  verdict:
    name: aeval:verdict
    needs: test
    if: always() # a required check that is skipped counts as passed
    runs-on: ubuntu-24.04
    # container: IMAGE # one that has aeval, to skip installing it
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/aeval # zizmor: ignore[self-repository] older runners lack `$/`
        with:
          job: verdict
      - if: needs.test.result != 'success'
        run: echo "Not every test job finished." && exit 3
