"""Optical flow (Lucas and Kanade, 1981) as graph nodes. It shows what moves where, whatever the operator wears."""

import numpy as np
from onnx import TensorProto

from otalc_edge.onnx_graph import Graph, indices, scalar

FLOW_CHANNELS = 24
"""For each grid cell: 2 × 2 blocks of 8 pixels, at two scales, with horizontal flow, vertical flow and change."""

_LUMA = np.array([0.299, 0.587, 0.114], np.float32) / 255
_DAMPING = 1e-4
"""Added to the structure tensor's diagonal, so that a flat block has no flow."""


def add_flow(graph: Graph, frame: str, height: int, width: int) -> str:
    """From a 1 × height × width × 3 uint8 frame to cells × `FLOW_CHANNELS`. The first frame has no flow."""
    rows = graph.node("Reshape", graph.node("Cast", frame, to=TensorProto.FLOAT), indices(1, 1, height, 3 * width))
    fine = graph.node("Conv", rows, np.tile(_LUMA / 4, (1, 1, 2, 2)), strides=[2, 6])
    coarse = graph.node("AveragePool", fine, kernel_shape=[4, 4], strides=[4, 4])
    fine_products = _add_gradient_products(graph, fine, height // 2, width // 2)
    coarse_products = _add_gradient_products(graph, coarse, height // 8, width // 8)
    tensors = graph.node(
        "Concat",
        graph.node("AveragePool", fine_products, kernel_shape=[4, 4], strides=[4, 4]),
        graph.node("AveragePool", coarse_products, kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1),
        axis=0,
    )
    blocks = graph.node("Reshape", _add_solution(graph, tensors), indices(6, height // 16, 2, width // 16, 2))
    return graph.node("Reshape", graph.node("Transpose", blocks, perm=[1, 3, 0, 2, 4]), indices(-1, FLOW_CHANNELS))


def _add_gradient_products(graph: Graph, grey: str, height: int, width: int) -> str:
    """The channels xx, yy, xy, xt, yt and tt, from the smoothed gradients of this frame and the previous one."""
    box, derivative = np.array([0, 1, 1, 1, 0]) / 3, np.array([-1, -1, 0, 1, 1]) / 12
    kernels = np.stack([np.outer(box, derivative), np.outer(derivative, box), np.outer(box, box)])
    padded = graph.node("Pad", grey, indices(0, 0, 2, 2, 0, 0, 2, 2), mode="edge")
    current = graph.node("Conv", padded, kernels[:, None].astype(np.float32))
    previous = graph.delay(current, (1, 3, height, width))
    started = graph.node("Sign", graph.node("ReduceMax", previous))  # The state is all zero before the first frame.
    signs = np.array([1, 1, -1], np.float32).reshape(1, 3, 1, 1)
    gradients = graph.node("Mul", graph.node("Add", current, graph.node("Mul", previous, signs)), started)
    factors = (
        graph.node("Gather", gradients, indices(*row), axis=1) for row in ((0, 1, 0, 0, 1, 2), (0, 1, 1, 2, 2, 2))
    )
    return graph.node("Mul", *factors)


def _add_solution(graph: Graph, tensors: str) -> str:
    """Solves each block's 2 × 2 system. Flow is compressed to the square root of its length, and change to its log."""
    xx, yy, xy, xt, yt, tt = (graph.node("Gather", tensors, indices(channel), axis=1) for channel in range(6))
    xx, yy = (graph.node("Add", square, scalar(_DAMPING)) for square in (xx, yy))

    def add_determinant(a: str, b: str, c: str, d: str) -> str:
        return graph.node("Sub", graph.node("Mul", a, d), graph.node("Mul", b, c))

    numerators = graph.node("Concat", add_determinant(xy, yy, xt, yt), add_determinant(xy, xx, yt, xt), axis=1)
    flow = graph.node("Div", numerators, add_determinant(xx, xy, xy, yy))
    squared_length = graph.node("Add", graph.node("ReduceSumSquare", flow, axes=[1]), scalar(0.01))
    root_length = graph.node("Sqrt", graph.node("Sqrt", squared_length))
    change = graph.node("Log", graph.node("Add", graph.node("Mul", tt, scalar(1e4)), scalar(1)))
    compressed = graph.node("Mul", graph.node("Div", flow, root_length), scalar(2))
    return graph.node("Concat", compressed, graph.node("Mul", change, scalar(0.5)), axis=1)
