"""Questions about a program: conflicts, forced zeros, ranges and whole numbers."""
