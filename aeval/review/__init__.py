"""`aeval review`: the grader reads recordings of agents' real work, as it would trials."""
