"""What the user says: axes, data, expressions and constraints."""
