"""Phase 4. `first_attempt.py` grades one trial, and `case.py` weighs a case's trials.

`observed/` reads what aeval saw, `rules/` and `review/` say what they suspect, and `proving/` settles it.
"""
