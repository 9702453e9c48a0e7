"""A regression tree, and the passes over the rows that it needs.

Split j divides node `tree.node[j]` into nodes 2j + 1 (bin at most the cut) and 2j + 2; node 0 is the root,
and a split comes after the one that made its node. No tree remembers its rows: finding them again as bit
sets costs one comparison for 64 rows, which is less than reading them back from memory.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from propensa.kernels.bart import lanes

MAX_SPLITS = 31
MAX_NODES = 2 * MAX_SPLITS + 1
LEAF = -1

TREE = np.dtype(
    [
        ("splits", np.int64),
        ("node", np.uint8, MAX_SPLITS),
        ("cut", np.uint8, MAX_SPLITS),
        ("variable", np.uint32, MAX_SPLITS),
        ("value", np.float32, MAX_NODES),  # 0 but for the leaves
    ],
    align=True,
)
NODE = np.dtype(
    [
        ("count", np.float64),  # of training rows
        ("total", np.float64),  # of their residuals
        ("change", np.float32),  # what `add_changes` adds to a leaf's rows
        ("split", np.int32),  # the split that divides it, or LEAF
        ("depth", np.int64),
    ]
)

# Kernels allocate nothing, so they skip numba's reference counts, which would cost more than a small tree.
_KERNEL: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_INLINED: dict[str, Any] = {**_KERNEL, "forceinline": True, "no_cpython_wrapper": True}
kernel: Any = njit(cache=True, nogil=True, **_KERNEL)
inlined: Any = njit(**_INLINED)


class Rows(NamedTuple):
    """What a chain knows of the rows, padded to whole words of 64."""

    bins: NDArray[np.uint8]  # variables x rows
    training: NDArray[np.uint64]  # the others are predicted, but never learnt from
    residual: NDArray[np.float32]


class Layout(NamedTuple):
    """Where one tree sends the rows."""

    members: NDArray[np.uint64]  # nodes x words
    nodes: Any  # NODE records
    leaves: NDArray[np.uint8]  # the first `splits + 1` entries name the leaves


def empty_layout(words: int) -> Layout:
    members = np.zeros((MAX_NODES, words), np.uint64)
    members[0] = ~members[0]
    return Layout(members, np.zeros(MAX_NODES, NODE), np.zeros(MAX_NODES, np.uint8))


@inlined
def divide(tree: Any, split: int, rows: Rows, layout: Layout) -> None:
    """Find the rows of a split's two children, with their counts and residual totals."""
    bins, cut = rows.bins[tree.variable[split]], tree.cut[split]
    above = layout.members[tree.node[split]]
    to_left, to_right = layout.members[2 * split + 1], layout.members[2 * split + 2]
    count, sums = 0, lanes.repeat(0.0)
    for word in range(len(above)):
        members = above[word]
        low = members & lanes.at_most(bins, word, cut)
        to_left[word], to_right[word] = low, members ^ low
        low &= rows.training[word]
        count += lanes.count(low)
        sums = lanes.add_where(low, sums, lanes.load(rows.residual, word))
    parent = layout.nodes[tree.node[split]]
    left, right = layout.nodes[2 * split + 1], layout.nodes[2 * split + 2]
    left.count, left.total = count, lanes.total(sums)
    right.count, right.total = parent.count - left.count, parent.total - left.total
    left.split = right.split = LEAF
    left.depth = right.depth = parent.depth + 1


@inlined
def list_leaves(tree: Any, layout: Layout) -> None:
    found = 0
    for node in range(2 * tree.splits + 1):
        layout.leaves[found] = node
        found += layout.nodes[node].split == LEAF


@inlined
def route(tree: Any, rows: Rows, layout: Layout) -> None:
    """Lay out a whole tree. The root's count and total are the caller's to keep."""
    layout.nodes[0].split = LEAF
    for split in range(tree.splits):
        divide(tree, split, rows, layout)
        layout.nodes[tree.node[split]].split = split
    list_leaves(tree, layout)


@inlined
def add_changes(tree: Any, layout: Layout, values: NDArray[np.float32]) -> None:
    """Add each leaf's `change` to the values of its rows."""
    first = layout.nodes[layout.leaves[0]].change
    second = layout.leaves[min(tree.splits, 1)]  # most trees have two leaves, which the inner loop then skips
    members, change = layout.members[second], layout.nodes[second].change
    for word in range(len(members)):
        changes = lanes.where(members[word], lanes.repeat(change), lanes.repeat(first))
        for position in range(2, tree.splits + 1):
            leaf = layout.leaves[position]
            changes = lanes.where(layout.members[leaf, word], lanes.repeat(layout.nodes[leaf].change), changes)
        lanes.store(values, word, lanes.add(lanes.load(values, word), changes))


@kernel
def add_flip_changes(forest: Any, rows: Rows, layout: Layout, values: NDArray[np.float32]) -> None:
    """Add what each row's prediction gains when variable 0 is replaced by the last, its mirror image."""
    mirror = len(rows.bins) - 1
    for tree in forest:
        for old, new, sign in ((0, mirror, 1.0), (mirror, 0, -1.0)):
            uses = False
            for split in range(tree.splits):
                if tree.variable[split] == old:
                    tree.variable[split], uses = new, True
            if uses:
                route(tree, rows, layout)
                for node in range(2 * tree.splits + 1):
                    layout.nodes[node].change = sign * tree.value[node]
                add_changes(tree, layout, values)
