"""`aeval keep`: what a model found or did once becomes a case that needs no model."""
