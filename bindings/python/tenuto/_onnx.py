"""ONNX models."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from . import _native as native
from ._creation import asarray
from ._dtypes import BY_CONSTANT, DType
from ._models import _ONNX, _loaded
from ._numpy import as_result
from ._parameters import as_parameter
from ._tensor import Tensor
from .nn._module import Module

if TYPE_CHECKING:
    from ._models import Source
    from ._typing import DTypeLike


class Port(NamedTuple):
    """An input or an output. A size that may vary is its name in the file, or None, as is what the file leaves out."""

    name: str
    dtype: DType | None
    shape: tuple[int | str | None, ...] | None


def _port(*where: Any) -> Port:
    def size(axis: int) -> int | str | None:
        fixed: int = native.tensor_model_size(*where, axis)
        return fixed if fixed >= 0 else native.tensor_model_symbol(*where, axis) or None

    rank, dtype = native.tensor_model_rank(*where), native.tensor_model_dtype(*where)
    return Port(
        native.tensor_model_name(*where),
        BY_CONSTANT.get(dtype),
        tuple(map(size, range(rank))) if rank >= 0 else None,
    )


def _operand(value: Any) -> Any:
    return value if isinstance(value, (Tensor, int, float)) else asarray(value)


class Model(Module):
    """An ONNX model. It is a module, whose parameters are the file's weights. Any number of threads may run one."""

    __module__ = "tenuto"
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    _handle: object
    _keys: list[str]
    _weights: list[Tensor]  # they are no attributes, since a file may call one "train"

    def __init__(self) -> None:
        raise TypeError("a Model comes from Model.load(source)")

    @classmethod
    def load(cls, source: Source, *, file: str = "", device: str | None = None, weights: DTypeLike = None) -> Model:
        """From a file, or from `file` in a folder or of a Hugging Face name. `weights` is a dtype for its matrices."""
        files = [f"{file}*"] if file else _ONNX  # with any external data
        handle = _loaded(source, lambda: native.tensor_model_load(source, file, device, weights), files)
        inputs, outputs = (
            tuple(_port(handle, side, i) for i in range(native.tensor_model_count(handle, side)))
            for side in (native.TENSOR_MODEL_INPUTS, native.TENSOR_MODEL_OUTPUTS)
        )
        module, kinds = native.tensor_model_module(handle), (native.TENSOR_PARAMETERS, native.TENSOR_UNSAVED_BUFFERS)
        keys = [native.tensor_module_keys(module, kind).split("\0")[:-1] for kind in kinds]
        parameters, buffers = (native.tensor_module_tensors(module, kind) for kind in kinds)
        self = cls.__new__(cls)
        vars(self).update(inputs=inputs, outputs=outputs, training=False, _handle=handle, _keys=keys[0] + keys[1])
        vars(self).update(_weights=[*map(as_parameter, parameters), *buffers])
        self._buffers = dict.fromkeys([*keys[1], "_weights"], False)
        return self

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Tensor]:
        """The outputs by name, in the file's order."""
        if not isinstance(inputs, Mapping):
            raise TypeError(f"run: expected a dict of the inputs by name, not {type(inputs)!r}")
        results = native.tensor_model_run(self._handle, {name: _operand(value) for name, value in inputs.items()})
        return {port.name: as_result(result) for port, result in zip(self.outputs, results, strict=True)}

    def forward(self, *inputs: Any, **named: Any) -> Any:
        """Takes the inputs in order, or by name. One output comes alone, and several as a tuple."""
        if named:
            results = self._run_mixed(inputs, named)
        else:
            results = native.tensor_model_call(self._handle, [_operand(value) for value in inputs])
        return as_result(results[0]) if len(results) == 1 else tuple(map(as_result, results))

    def _run_mixed(self, inputs: tuple[Any, ...], named: dict[str, Any]) -> Any:
        given = {port.name: value for port, value in zip(self.inputs, inputs, strict=False)}
        if len(given) < len(inputs) or given.keys() & named:
            raise TypeError("run: an input is given both by position and by name")
        return native.tensor_model_run(self._handle, {key: _operand(value) for key, value in (given | named).items()})

    def save(self, path: str | os.PathLike[str], *, external_data: bool = False) -> None:
        """Writes an ONNX file with its weights as they are now. Over 2 GiB, they always go to a new file beside it."""
        native.tensor_model_save(self._handle, path, external_data)

    def __repr__(self) -> str:
        return f"Model(inputs={[port.name for port in self.inputs]}, outputs={[port.name for port in self.outputs]})"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Model cannot be pickled or copied; save it, and load that")

    def _parts_held(self) -> list[tuple[str, Any]]:
        added = [(name, part) for name, part in super()._parts_held() if name != "_weights"]
        return [*zip(self._keys, self._weights, strict=True), *added]

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "_weights":  # they have been moved
            module = native.tensor_model_module(self._handle)
            for key, tensor in zip(self._keys, value, strict=True):
                kind = native.TENSOR_UNSAVED_BUFFERS if key in self._buffers else native.TENSOR_PARAMETERS
                native.tensor_module_set_tensor(module, key, tensor, kind)
