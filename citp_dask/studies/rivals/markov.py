"""The most probable labels of a pairwise Markov random field, by max-product belief propagation."""

import numpy as np

from citp_dask.compiled.jit import kernel


@kernel
def propagate(unary: np.ndarray, edges: np.ndarray, costs: np.ndarray, sweeps: int) -> np.ndarray:
    """Labels (node,) of low total cost, and of the lowest where the graph has no loop.

    Costs are minus log probabilities: unary (node, label), and costs (edge, label, label) for the
    two nodes of edges (edge, 2). A sweep sends messages along the edges in order, and then back.
    """
    n_edges, n_labels = len(edges), unary.shape[1]
    beliefs = unary.copy()
    messages = np.zeros((n_edges, 2, n_labels))  # to each of an edge's ends
    new = np.empty(n_labels)
    for _ in range(sweeps):
        for step in range(2 * n_edges):
            edge, end = (step, 1) if step < n_edges else (2 * n_edges - 1 - step, 0)
            source, target = edges[edge, 1 - end], edges[edge, end]
            new[:] = np.inf
            for i in range(n_labels):
                others = beliefs[source, i] - messages[edge, 1 - end, i]
                for j in range(n_labels):
                    new[j] = min(new[j], others + (costs[edge, i, j] if end else costs[edge, j, i]))
            least = new.min()
            for j in range(n_labels):
                beliefs[target, j] += new[j] - least - messages[edge, end, j]
                messages[edge, end, j] = new[j] - least
    return beliefs.argmin(axis=1)
