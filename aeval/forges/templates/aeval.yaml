# aeval's settings for this repository. Flags and AEVAL_* variables override them.
# A merge request or pull request is held to this file as it is on the target branch.

# With no model, aeval runs each skill's documented commands as written. To have an agent use the
# skills, name a model here and set ANTHROPIC_API_KEY or OPENAI_API_KEY.
# model: anthropic/claude-sonnet-5-6

# builtin, claude-code, codex or literal.
# runtime: builtin

# The model that reviews each trial and judges prose; `none` for rules only. It defaults to the model.
# grader: none

# The most that one run may spend.
# budget: $2

# Skills that are tested only when you name them.
# exclude: [examples]

# What `aeval post --apply` may commit without a reviewer.
# autonomy:
#   always_escalate: ["skills/billing/*"]
