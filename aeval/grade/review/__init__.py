"""The grader's review of a trial. `reviewer.py` is the way in.

`conversation.py` and `evidence.py` run in the read-only worker. All that runs commands stays outside it.
"""
