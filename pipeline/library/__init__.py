"""What a program can use with no collector running. Users import these names from `pipeline`."""
