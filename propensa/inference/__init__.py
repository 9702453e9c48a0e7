"""From weights or predictions to an effect with its uncertainty."""
