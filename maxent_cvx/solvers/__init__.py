"""Engines: a program in, a table and its multipliers out. They see no labels and no files."""
