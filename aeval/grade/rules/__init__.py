"""The facts that need no reader. No word of a skill's prose decides them, only the names in it."""
