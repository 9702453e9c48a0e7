"""One self-contained HTML page for an analysis."""

from propensa.result import Result


def render_report(result: Result, *, title: str | None, min_cell: int) -> str:
    """The result is masked here, whoever asks: reports get passed on."""
    from propensa.privacy import mask_result
    from propensa_service.report.page import render  # Matplotlib is slow to import

    return render(mask_result(result, min_cell), title, min_cell)
