"""Models that predict the treatment or the outcome."""
