"""One analysis from start to end: `analysis` splits it into studies, and each study answers for its methods."""

from propensa.pipeline.analysis import Analysis, analyze, analyze_with_rows, run_analysis, warm_up

__all__ = ["Analysis", "analyze", "analyze_with_rows", "run_analysis", "warm_up"]
