"""Runs reproductions in throwaway sandboxes, and says whether one is a proof."""
