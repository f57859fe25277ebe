"""What the process gives to all other code: the clock, tasks, threads, memory and feature gates."""
