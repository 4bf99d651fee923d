"""GitLab: its API, its rules for positions and suggestions, and its part of `aeval doctor`."""
