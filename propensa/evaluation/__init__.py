"""What an evaluator asks of an estimate: how large, how robust, for whom, and how surprising."""
