"""What each code of a job or a result means, in words that quote no value and no count."""

SAFE_TEXTS = {
    "imbalance": "After adjustment the groups still differ markedly.",
    "residual_imbalance": "After adjustment the groups differ by over 0.1 SD, which is common in small studies.",
    "small_effective_sample": "The comparison rests on the equivalent of under 30 students in one group.",
    "dominant_weight": "The weights are so uneven that the estimate hangs on very few students.",
    "many_rows_dropped": "Over 10% of the target students had no comparable peer. The estimate describes the rest.",
    "rows_dropped": "Some of the target students had no comparable peer. The estimate describes the rest.",
    "poor_overlap": "Over 10% of the target students have almost nobody like them in the other group.",
    "methods_disagree": "Two methods differ by more than their uncertainty allows: the answer depends on the model.",
}
