"""Every code of an error or a warning. `python docs/codes.py` writes the manual's page from this."""

from dataclasses import dataclass
from typing import Literal

CheckName = Literal["Balance", "Overlap", "Sample size", "Coverage", "Agreement"]


@dataclass(frozen=True)
class Code:
    text: str  # quotes no value and no count, so a viewer may read it
    check: CheckName | None = None  # the check that it bears on
    doubt: str | None = None  # if it makes an estimate unreliable: why, as a clause of the summary
    status: int | None = None  # of an HTTP error


ESTIMATE = {
    "imbalance": Code(
        "After adjustment the groups still differ markedly.",
        check="Balance",
        doubt="the groups still differ after adjustment",
    ),
    "small_effective_sample": Code(
        "The comparison rests on the equivalent of under 30 students in one group.",
        check="Sample size",
        doubt="it rests on too few students",
    ),
    "dominant_weight": Code(
        "The weights are so uneven that the estimate hangs on very few students.",
        check="Sample size",
        doubt="a single student carries too much weight",
    ),
    "many_rows_dropped": Code(
        "Over 10% of the target students had no comparable peer. The estimate describes the rest.",
        check="Coverage",
        doubt="many students had no comparable peer and were left out",
    ),
    "poor_overlap": Code(
        "Over 10% of the target students have almost nobody like them in the other group.",
        check="Overlap",
        doubt="many students have almost nobody like them in the other group",
    ),
    "few_events": Code(
        "So few students had the rarer outcome that the interval is only a rough guide.",
        check="Sample size",
        doubt="too few students had the rarer outcome",
    ),
    "few_clusters": Code(
        "One group lies in under 5 clusters.", check="Sample size", doubt="one group lies in too few clusters"
    ),
    "dominant_outcome": Code(
        "A single extreme value makes much of the outcome's variance. It may be an error.",
        check="Sample size",
        doubt="a single extreme value of the outcome drives it",
    ),
    "unlike_distributions": Code(
        "After adjustment a covariate's distribution still differs between the groups.",
        check="Balance",
        doubt="the groups still differ after adjustment, though not in their means",
    ),
    "curved_confounding": Code(
        "The groups still differ in a bend or a product of covariates on which the outcome depends.",
        check="Balance",
        doubt="the groups still differ in a way that a straight-line adjustment misses",
    ),
    "assigned_by_cutoff": Code(
        "A threshold in one column all but decides who took part. Leaving the column out makes the answer wrong.",
        check="Overlap",
        doubt="a threshold in one column decided who took part",
    ),
    "unrepresented": Code(
        "Over 10% of the target students are of a kind that hardly ever has the outcome.",
        check="Coverage",
        doubt="a whole kind of student has no outcome",
    ),
    "leavers_undo_finding": Code(
        "One group lost more outcomes, and those lost could account for the whole effect.",
        check="Coverage",
        doubt="one group lost more students, and who left could account for the whole effect",
    ),
    "contradicted": Code(
        "Another method that passes its checks gives a clearly different answer.",
        check="Agreement",
        doubt="another method gives a clearly different answer",
    ),
    "placebo_effect": Code(
        "The method finds an effect on something that came before the treatment.",
        doubt="it also finds an effect on something that came before the treatment",
    ),
    "uneven_loss": Code(
        "One group lost more outcomes than the other. The bounds show how far that could move the effect.",
        check="Coverage",
    ),
    "residual_imbalance": Code(
        "After adjustment the groups differ by over 0.1 SD, which is common in small studies.", check="Balance"
    ),
    "rows_dropped": Code(
        "Some of the target students had no comparable peer. The estimate describes the rest.", check="Coverage"
    ),
    "methods_disagree": Code(
        "Two methods differ by more than their uncertainty allows: the answer depends on the model.", check="Agreement"
    ),
    "adjustment_reduced": Code("The rows used are too few for the regression asked for, so a simpler one was used."),
    "balance_relaxed": Code("No weights balance every mean exactly, so these come as near as they can."),
    "fewer_neighbors": Code("There were fewer rows than neighbours asked for, so all of them were used."),
    "linear_probability_model": Code(
        "A logistic model would not hold here, so the risk difference comes from a linear one."
    ),
    "neighbors_biased": Code("The neighbours differ enough to bias the estimate. The interval allows for that."),
    "not_converged": Code("BART's chains still disagree. The interval allows for that."),
    "ratio_reduced": Code("There were too few eligible matches for the ratio asked for. The weights allow for that."),
    "small_pool": Code("The pool of matches is the smaller group, so some students get no match."),
    "subclasses_merged": Code("Subclasses that lacked one of the groups were merged with a neighbour."),
    "rounded_coarsely": Code("So few students are unlike the rest that a viewer's figures are rounded more coarsely."),
}
SAMPLE = {
    "clustered_by_student": Code("Some students have several rows, so the errors are clustered by student."),
    "constant_covariate": Code("A covariate was dropped, because it hardly varies or not at all."),
    "redundant_covariate": Code("A covariate was dropped, because others hold the same information."),
    "levels_pooled": Code("A covariate's rare levels share one term."),
    "missing_cluster": Code("Rows with no cluster count as one more cluster."),
    "limited_overlap": Code("Over 10% of all students have almost nobody like them in the other group."),
    "outcomes_missing": Code("Many students have no outcome, or far more in one group, which may bias the estimate."),
    "filtered_by_outcome": Code("The rows were picked by an outcome, which may bias the estimate."),
    "missingness_predicts_treatment": Code("A gap in a covariate nearly decides who took part."),
    "small_cells_masked": Code("This is a viewer's copy: figures are rounded, and small groups are withheld."),
    "compared_within": Code("Students are compared within their section, school or other group."),
    "gaps_left_out": Code("The effect is learned from the rows that have a covariate, which stand for all."),
    "gaps_widen_interval": Code("Too many rows lack a covariate to leave them out, so the interval is wider."),
    "left_out_columns": Code("Adjusting for a column that was left out would move the estimate beyond its margin."),
    "repeated_rows": Code("Far more rows are exact copies than chance would give, so each counts once."),
    "blanks_counted": Code("Blank cells were taken to mean no."),
    "blanks_excluded": Code("Rows with a blank cell were left out. If a blank means no, set `blank`."),
}
SCORES = {
    "fewer_folds": Code("The smaller group is too small for the folds asked for, so fewer were used."),
    "learner_dropped": Code("A learner failed, and was left out of the ensemble."),
    "meta_learner_changed": Code("A forest would learn each cluster's group, so the convex meta-learner was used."),
    "score_not_converged": Code("The logistic score model did not converge."),
    "scores_clipped": Code("Supplied scores of 0 or 1 were moved inward, so that the weights stay finite."),
    "separation": Code("The covariates decide for certain whether some students took part."),
}
SPEC = {
    "ambiguous_column": Code("A column can be read in two ways, or holds a number that may be a code for a gap."),
    "conflicting_roles": Code("One column has two roles, such as outcome and covariate."),
    "control_value_needed": Code("The treatment has over two values, and the one to compare with is not named."),
    "duplicate_method_name": Code("Two methods have the same name."),
    "event_needed": Code("An outcome holds words, and the one that counts as the event is not named."),
    "identifier_covariate": Code("A covariate looks like an ID or free text."),
    "invalid_filter": Code("A filter's bound does not fit its column's type."),
    "invalid_scores": Code("The supplied scores are not all probabilities from 0 to 1."),
    "method_too_slow": Code("The method cannot handle a sample of this size."),
    "period_order_needed": Code("The order in time of the terms is unclear, or `order` lacks one."),
    "stray_value": Code("A column of numbers holds a cell that is no number."),
    "too_many_levels": Code("A subgroup column has too many levels."),
    "treated_value_needed": Code("It is not clear which value means treated."),
    "unknown_column": Code("The spec names a column that the dataset lacks."),
    "unknown_value": Code("The spec names a value that no row holds."),
    "unsupported_method": Code("The method or the score model does not serve this kind of outcome, or row weights."),
    "unsupported_estimand": Code("The method does not serve this estimand."),
    "value_out_of_range": Code("A column holds a number too large to compute with."),
    "analysis_too_large": Code("The analysis would pass the limit on a job's time or on a result's size."),
}
FAILURE = {
    "computation_failed": Code("The computation broke down on these rows."),
    "constant_outcome": Code("The outcome does not vary enough among these rows to show an effect."),
    "empty_arm": Code("These rows lack either a treated or a control group."),
    "no_balance": Code("No weights come near balancing the groups."),
    "no_covariates": Code("No covariate varies among these rows."),
    "no_matches": Code("No student has a comparable peer in the other group."),
    "no_overlap": Code("The covariates alone tell who took part, so no two students are comparable."),
    "no_rows": Code("No row meets the conditions."),
    "outcome_copied": Code("A covariate all but equals the outcome, so adjusting for it would erase any effect."),
    "score_failed": Code("No learner of the ensemble could be fitted."),
    "too_few_clusters": Code("All rows of one group lie in a single cluster."),
    "too_few_rows": Code("There are too few rows for this analysis."),
    "too_many_terms": Code("The covariates' levels make too many terms."),
    "internal_error": Code("Propensa itself is at fault. The operator's log says where."),
    "out_of_memory": Code("The work took more memory than its limit."),
    "out_of_time": Code("The work took longer than its limit."),
    "worker_lost": Code("The process that ran the analysis died on every attempt."),
}
FILE = {
    "ambiguous_delimiter": Code("It is unclear what separates the cells. Set `delimiter`."),
    "empty_file": Code("The file holds no rows of data."),
    "invalid_json": Code("The file is neither JSON records nor JSON Lines."),
    "no_header": Code("The row where the column names should be is empty, or holds data."),
    "ragged_row": Code("A line has another number of cells than the header."),
    "sheet_needed": Code("Several sheets hold a table. Set `sheet`."),
    "summary_row": Code("A row may be a summary or a student. List it under `skip_rows` or `keep_rows`."),
    "unknown_row": Code("`skip_rows` or `keep_rows` names a row that the table lacks."),
    "unclosed_quote": Code("A quote opens and never closes."),
    "unknown_encoding": Code("`encoding` names no known encoding."),
    "unknown_sheet": Code("The workbook has no such sheet."),
    "unreadable_file": Code("The file is damaged, or in no format that Propensa reads."),
    "wrong_column_type": Code("A cell does not fit the type that `column_types` gives its column."),
    "wrong_encoding": Code("The file does not read in the detected or given encoding."),
}
HTTP = {
    "bad_request": Code("The body could not be parsed.", status=400),
    "unauthorized": Code("The key is missing, unknown or revoked.", status=401),
    "forbidden": Code("A viewer's key may not do this.", status=403),
    "not_found": Code("There is no such path, or no such thing in the key's project.", status=404),
    "method_not_allowed": Code("The path does not take this HTTP method.", status=405),
    "request_timeout": Code("The body stopped arriving for longer than the limit.", status=408),
    "not_finished": Code("The analysis is queued or running. Wait with `?wait=55`.", status=409),
    "failed": Code("The analysis failed. Its `error` says why.", status=409),
    "cancelled": Code("The analysis was cancelled.", status=409),
    "idempotency_conflict": Code("The `Idempotency-Key` was used with another body.", status=409),
    "newer_format": Code("A later release of Propensa stored the analysis.", status=409),
    "rows_erased": Code("The dataset was deleted, and the row-level output with it.", status=410),
    "spec_too_large": Code("The body is over its limit.", status=413),
    "upload_too_large": Code("The file is over its limit.", status=413),
    "unpacked_too_large": Code("The file is over its limit once unpacked.", status=413),
    "too_many_rows": Code("The file has more rows than the limit.", status=413),
    "too_many_columns": Code("The file has more columns than the limit.", status=413),
    "invalid_request": Code("A field is missing, unknown or out of range. `errors` points to each.", status=422),
    "unknown_cursor": Code(
        "The cursor is not from this project's events, or is ahead of a restored backup.", status=422
    ),
    "queue_full": Code("The project's queue is full. See `Retry-After`.", status=429),
    "database_unavailable": Code("The database cannot be reached. See `Retry-After`.", status=503),
    "process_died": Code(
        "The process that read the upload, drew the report or wrote the rows died. See `Retry-After`.", status=503
    ),
    "disk_full": Code("The server's or the database's disk is full, or refuses writes.", status=507),
}
LOCAL = {
    "invalid_simulation": Code("An option of `simulate` is out of range."),
}
CODES = ESTIMATE | SAMPLE | SCORES | SPEC | FAILURE | FILE | HTTP | LOCAL
