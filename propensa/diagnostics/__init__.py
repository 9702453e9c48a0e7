"""Balance, overlap, sensitivity, and the verdict."""
