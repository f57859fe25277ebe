"""What compiled statements use as they run: values, operators and limits."""
