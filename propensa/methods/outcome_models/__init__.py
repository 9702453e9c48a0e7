"""Models that predict each row's outcome in both arms."""
