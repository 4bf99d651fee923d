"""`aeval init PATH`: a first eval.config, for the author to edit and keep."""
