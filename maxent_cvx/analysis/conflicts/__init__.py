"""Conflicts and forced zeros: find a ray, prove it, reduce it to the members that matter, and word it."""
