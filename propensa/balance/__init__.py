"""How alike the arms are, before and after adjustment, and whether that is enough."""
