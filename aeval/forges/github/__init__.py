"""GitHub: its API, its rules for review comments, a job's own output, and its part of `aeval doctor`."""
