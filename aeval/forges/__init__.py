"""Publishes a result to a merge request or pull request. Start reading at `post.py`.

Only `gitlab/` and `github/` know a forge. `client.py` and `diff.py` say what each must provide.
"""
