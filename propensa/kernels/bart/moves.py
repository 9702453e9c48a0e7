"""One tree's Metropolis-Hastings step, with its leaf values integrated out.

The prior: a node at depth d splits with probability 0.95 / (1 + d)^2, on a variable drawn from
`Model.choices`, at a cut drawn evenly from those that its ancestors leave open; no leaf may be empty.
Rules are proposed from that prior, so their probabilities cancel from the ratios below.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from propensa.arrays import Ints
from propensa.kernels.bart.trees import LEAF, MAX_SPLITS, Layout, Rows, add_changes, divide, inlined, list_leaves, route

BASE = 0.95
GROW, PRUNE, REDRAW = 0.3, 0.6, 0.8  # cumulative shares of the moves; the rest nudge a cut


class Model(NamedTuple):
    cuts: Ints  # how many each variable has
    choices: Ints  # the variables, each as often as its prior probability asks
    leaf_variance: float
    precision: float  # of the noise; 0 switches the likelihood off


@inlined
def _below(rng: Generator, limit: int) -> int:
    return int(rng.random() * limit)


@inlined
def _evidence(count: float, total: float, model: Model) -> tuple[float, float]:
    """(a, b) such that a leaf's marginal likelihood is proportional to exp(a / 2) / sqrt(b)."""
    spread = 1 + count * model.precision * model.leaf_variance
    return (total * model.precision) ** 2 * model.leaf_variance / spread, spread


@inlined
def _split_odds(left: Any, right: Any, left_value: float, right_value: float, model: Model) -> float:
    """The posterior odds of two sibling leaves against their parent as a leaf, but for the rule's prior."""
    left_total, right_total = left.total + left.count * left_value, right.total + right.count * right_value
    left_fit, left_spread = _evidence(left.count, left_total, model)
    right_fit, right_spread = _evidence(right.count, right_total, model)
    fit, spread = _evidence(left.count + right.count, left_total + right_total, model)
    splits, child_splits = BASE / left.depth**2, BASE / (1 + left.depth) ** 2
    prior = splits * (1 - child_splits) ** 2 / (1 - splits)
    return prior * math.exp((left_fit + right_fit - fit) / 2) * math.sqrt(spread / left_spread / right_spread)


@inlined
def _open_cuts(tree: Any, node: Any, variable: int, model: Model) -> tuple[int, int]:
    """The range of cuts that a node's ancestors leave open."""
    low, high = 0, model.cuts[variable]
    while node > 0:
        split = (node - 1) >> 1
        if tree.variable[split] == variable:
            if node & 1:
                high = min(high, tree.cut[split])
            else:
                low = max(low, tree.cut[split] + 1)
        node = np.int64(tree.node[split])
    return low, high


@inlined
def _draw_rule(tree: Any, node: int, model: Model, rng: Generator) -> tuple[int, int]:
    """A variable and a cut; the cut is -1 if the variable has none left."""
    variable = model.choices[_below(rng, len(model.choices))]
    low, high = _open_cuts(tree, node, variable, model)
    return variable, low + _below(rng, high - low) if low < high else -1


@inlined
def _is_twig(split: int, layout: Layout) -> bool:
    """Whether both of a split's children are leaves."""
    return (layout.nodes[2 * split + 1].split == LEAF) & (layout.nodes[2 * split + 2].split == LEAF)


@inlined
def _count_twigs(tree: Any, layout: Layout) -> int:
    twigs = 0
    for split in range(tree.splits):
        twigs += _is_twig(split, layout)
    return twigs


@inlined
def _grow(tree: Any, rows: Rows, layout: Layout, model: Model, rng: Generator) -> None:
    split = tree.splits
    node = np.int64(layout.leaves[_below(rng, split + 1)])
    variable, cut = _draw_rule(tree, node, model, rng)
    if cut < 0 or split == MAX_SPLITS:
        return
    tree.node[split], tree.variable[split], tree.cut[split] = node, variable, cut
    divide(tree, split, rows, layout)
    left, right, value = layout.nodes[2 * split + 1], layout.nodes[2 * split + 2], tree.value[node]
    if left.count == 0 or right.count == 0:
        return
    twigs = _count_twigs(tree, layout) + 1 - (node > 0 and _is_twig((node - 1) >> 1, layout))
    if rng.random() * twigs < _split_odds(left, right, value, value, model) * (split + 1):
        tree.value[2 * split + 1] = tree.value[2 * split + 2] = value
        tree.value[node] = 0
        tree.splits += 1
        layout.nodes[node].split = split
        list_leaves(tree, layout)


@inlined
def _twig_to_prune(tree: Any, layout: Layout, model: Model, rng: Generator) -> int:
    """The split to remove, or -1 if the proposal is rejected."""
    twigs = _count_twigs(tree, layout)
    split, skip = -1, _below(rng, twigs)
    while skip >= 0:
        split += 1
        skip -= _is_twig(split, layout)
    left, right = 2 * split + 1, 2 * split + 2
    odds = _split_odds(layout.nodes[left], layout.nodes[right], tree.value[left], tree.value[right], model)
    return split if rng.random() * odds * tree.splits < twigs else -1


@inlined
def _remove(tree: Any, split: int) -> None:
    tree.splits -= 1
    for later in range(split, tree.splits):
        node = tree.node[later + 1]
        tree.node[later] = node - 2 * (node > 2 * split)
        tree.variable[later], tree.cut[later] = tree.variable[later + 1], tree.cut[later + 1]


@inlined
def _lift(tree: Any, rows: Rows, layout: Layout, spare: Layout) -> None:
    """Set the tree's values to zero, giving them back to the residuals."""
    for position in range(tree.splits + 1):
        leaf = layout.leaves[position]
        node = layout.nodes[leaf]
        node.change = tree.value[leaf]
        if leaf > 0:
            node.total += node.count * node.change
        layout.nodes[0].total += node.count * node.change
    for position in range(2 * tree.splits + 1):
        tree.value[position] = 0
    spare.nodes[0].total = layout.nodes[0].total
    add_changes(tree, layout, rows.residual)


@inlined
def _log_posterior(tree: Any, changed: int, layout: Layout, model: Model) -> float:
    """Of a lifted tree, up to terms that changing the rule of one split leaves alone or cancels."""
    fit, spread, cuts = 0.0, 1.0, 1.0
    for position in range(tree.splits + 1):
        node = layout.nodes[layout.leaves[position]]
        if node.count == 0:
            return -np.inf
        leaf_fit, leaf_spread = _evidence(node.count, node.total, model)
        fit += leaf_fit
        spread *= math.sqrt(leaf_spread)
    for split in range(changed + 1, tree.splits):
        low, high = _open_cuts(tree, np.int64(tree.node[split]), np.int64(tree.variable[split]), model)
        cuts *= high - low
    return fit / 2 - math.log(spread * cuts)


@inlined
def _nudge(tree: Any, split: int, model: Model, rng: Generator) -> tuple[np.int64, int]:
    """The same variable at a cut 1 to 32 places away, or -1 beyond its range."""
    variable = np.int64(tree.variable[split])
    step = 1 + _below(rng, 1 << _below(rng, 6))
    cut = tree.cut[split] + step * (2 * _below(rng, 2) - 1)
    return variable, cut if 0 <= cut < model.cuts[variable] else -1


@inlined
def _draw_leaves(tree: Any, rows: Rows, layout: Layout, model: Model, rng: Generator) -> float:
    """Draw the leaf values and update the residuals. Returns the residuals' new total."""
    total = layout.nodes[0].total
    for position in range(tree.splits + 1):
        leaf = layout.leaves[position]
        node, old = layout.nodes[leaf], tree.value[leaf]
        variance = model.leaf_variance / (1 + node.count * model.precision * model.leaf_variance)
        mean = variance * model.precision * (node.total + node.count * old)
        tree.value[leaf] = mean + math.sqrt(variance) * rng.standard_normal()
        node.change = old - tree.value[leaf]
        total += node.count * node.change
    add_changes(tree, layout, rows.residual)
    return total


@inlined
def update_tree(tree: Any, rows: Rows, layout: Layout, spare: Layout, model: Model, rng: Generator) -> None:
    """Propose one change of shape, then draw new leaf values."""
    route(tree, rows, layout)
    move, moved = rng.random(), False
    if move < GROW:
        _grow(tree, rows, layout, model, rng)
    elif tree.splits > 0 and move < PRUNE:
        split = _twig_to_prune(tree, layout, model, rng)
        if split >= 0:
            _lift(tree, rows, layout, spare)
            _remove(tree, split)
            route(tree, rows, layout)
    elif tree.splits > 0:
        split = _below(rng, tree.splits)
        if move < REDRAW:
            variable, cut = _draw_rule(tree, np.int64(tree.node[split]), model, rng)
        else:
            variable, cut = _nudge(tree, split, model, rng)
        if cut >= 0:
            _lift(tree, rows, layout, spare)
            before, rule = _log_posterior(tree, split, layout, model), (tree.variable[split], tree.cut[split])
            tree.variable[split], tree.cut[split] = variable, cut
            route(tree, rows, spare)
            moved = rng.standard_exponential() > before - _log_posterior(tree, split, spare, model)
            if not moved:
                tree.variable[split], tree.cut[split] = rule
    layout.nodes[0].total = _draw_leaves(tree, rows, spare if moved else layout, model, rng)
