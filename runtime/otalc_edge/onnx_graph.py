"""Collects ONNX nodes and constants into a model."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

# Old enough for every onnxruntime that we support, and for JetPack 6's TensorRT.
OPSET = 17
IR_VERSION = 8


class Graph:
    """Asking twice for the same node or constant gives the first one again."""

    def __init__(self) -> None:
        self._proto = onnx.GraphProto(name="network")
        self._nodes: dict[tuple[str, tuple[str, ...], str], str] = {}
        self._names: dict[tuple[str, tuple[int, ...], bytes], str] = {}
        self.constants: dict[str, NDArray[Any]] = {}
        self._ports: set[str] = set()
        self.metadata: dict[str, str] = {}

    def input(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> str:
        return self._port(self._proto.input, name, shape, dtype)

    def output(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> str:
        return self._port(self._proto.output, name, shape, dtype)

    def delay(self, name: str, shape: tuple[int, ...], run_count: int = 1) -> str:
        """The fp32 tensor `name` of `run_count` runs earlier, or zeros at first. Its node may be added afterwards."""
        return self.input(f"{self.output(name, shape, np.float32)}@{run_count}", shape, np.float32)

    def slice_columns(self, name: str, start: int, stop: int) -> str:
        """Along axis 1."""
        return self.node("Slice", name, indices(start), indices(stop), indices(1))

    def _port(self, ports: Any, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> str:
        if name not in self._ports:
            self._ports.add(name)
            ports.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape))
        return name

    def node(self, operator: str, *inputs: str | NDArray[Any], name: str | None = None, **attributes: Any) -> str:
        """Add a node, and return the name of its output. Arrays among the inputs become constants."""
        names = tuple(value if isinstance(value, str) else self.constant(value) for value in inputs)
        key = operator, names, repr(attributes)
        if key not in self._nodes:
            self._nodes[key] = name = name or f"{operator.lower()}{len(self._nodes)}"
            self._proto.node.append(helper.make_node(operator, names, [name], name, **attributes))
        return self._nodes[key]

    def constant(self, array: NDArray[Any]) -> str:
        key = array.dtype.str, array.shape, array.tobytes()
        name = self._names.setdefault(key, f"constant{len(self._names)}")
        self.constants[name] = array
        return name

    def model(self) -> onnx.ModelProto:
        domains = sorted({node.domain for node in self._proto.node})
        opsets = [helper.make_opsetid(domain, 1 if domain else OPSET) for domain in domains]
        model = helper.make_model(self._proto, ir_version=IR_VERSION, opset_imports=opsets, producer_name="otalc-edge")
        used = {name for node in self._proto.node for name in node.input}
        for name, array in self.constants.items():
            if name in used:
                model.graph.initializer.append(numpy_helper.from_array(array, name))
        helper.set_model_props(model, self.metadata)
        return model


def scalar(value: float) -> NDArray[np.float32]:
    return np.array(value, np.float32)


def indices(*numbers: int) -> NDArray[np.int64]:
    return np.array(numbers, np.int64)
