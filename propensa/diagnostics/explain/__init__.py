"""The factor analysis: why do the arms' outcomes differ? It describes associations, not causes."""
