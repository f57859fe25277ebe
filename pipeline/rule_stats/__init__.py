"""Hit counts and warnings for the rules of a config: relabel rules, filter entries, OTTL statements and conditions.

A component adds its rules at a `RuleLocation`. Rules that run together form a `RuleGroup`, which counts their hits and
records the names that reach them. The `RuleRegistry` lists every rule, and `advice` finds misspelt names.
"""
