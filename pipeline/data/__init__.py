"""The data model: attributes, layouts, batches and their mutable views. No I/O and no clock."""
