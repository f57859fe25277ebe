"""Turns a scraped page into a batch. No I/O and no clock."""
