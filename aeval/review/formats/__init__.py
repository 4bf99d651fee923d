"""One reader for each kind of recording. The formats change, so what isn't known is skipped."""
