"""Parses OTTL text into a syntax tree."""
