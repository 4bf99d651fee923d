include:
  - local: aeval/forges/templates/aeval.gitlab-ci.yml

variables:
  AEVAL_SOURCE: .
  # Every sample skill, since a change to aeval itself can break any of them.
  AEVAL_ARGS: --all

workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

tests:
  image: node:20-bookworm
  script:
    - apt-get update -qq && apt-get install -y -qq python3-venv
    - .ci/run
