- id: aeval-check
  name: aeval check
  description: Hold each command that a skill documents against the script that it names.
  entry: aeval check --files
  args: [--]
  language: python
  types: [] # links too
  always_run: true # a commit that only deletes a script has no file to pass
  require_serial: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0
