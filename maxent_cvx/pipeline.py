"""From a statement to a certified outcome."""
