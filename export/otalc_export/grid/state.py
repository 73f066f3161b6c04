"""Recurrent graph state of fixed size."""

from otalc_edge.arrays import Floats
from otalc_edge.onnx_graph import Graph


def add_running_mean(graph: Graph, name: str, value: str, rates: Floats) -> str:
    """An exponential moving average that starts at zero. `rates` has the shape of `value`."""
    previous = graph.delay(name, rates.shape)
    return graph.node("Add", previous, graph.node("Mul", graph.node("Sub", value, previous), rates), name=name)
