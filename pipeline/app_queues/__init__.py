"""What stands between an embedded collector and the program around it."""
