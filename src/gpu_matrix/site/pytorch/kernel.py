"""What takes the place of a CUDA kernel: it checks devices, computes on the CPU, and puts the results on the GPU."""

from __future__ import annotations

import functools
from collections.abc import Callable
from numbers import Number
from typing import Any

import torch
from torch import Tensor
from torch._C import DispatchKey, DispatchKeySet
from torch._C._dynamo.eval_frame import set_eval_frame
from torch.cuda import device as current_gpu  # taken now, because tests replace it

from .cpu_kernels import written_parameters
from .devices import common_device, tensors_in
from .memory import copy_to_gpu, is_plain, on_host, show_the_witness, write_back

_LAYERS_ABOVE = functools.reduce(
    DispatchKeySet.add,
    [DispatchKey.AutogradFunctionality, DispatchKey.ADInplaceOrView, DispatchKey.AutocastCPU, DispatchKey.AutocastCUDA],
    DispatchKeySet(DispatchKey.AutogradOther),
)


def enter(kernel: Callable[..., Any], /, *positional: Any, **keywords: Any) -> Any:
    """Runs a kernel as native code would run, unseen by torch.compile, autograd, autocast and the program's modes."""
    frame_watcher = set_eval_frame(None)
    try:
        with torch._C.DisableTorchFunction(), torch._C._ExcludeDispatchKeyGuard(_LAYERS_ABOVE):
            return kernel(*positional, **keywords)
    finally:
        set_eval_frame(frame_watcher)


def copy(target: Tensor, source: Any, non_blocking: bool = False) -> Tensor:
    """The kernel of `copy_`, which alone may be given any two devices."""
    if not isinstance(source, Tensor):
        return target.fill_(source)
    show_the_witness(target, source)
    (on_host(target) if target.is_cuda else target).copy_(on_host(source) if source.is_cuda else source)
    return target


class _Call:
    """The tensors of one call, as the program has them and as the CPU gets them."""

    def __init__(self) -> None:
        self.devices: dict[torch.device, Tensor] = {}
        """The devices that it is given tensors of, each with one of them."""
        self.written: dict[int, Tensor] = {}
        """The program's tensors that the call changes, by the id of what the CPU gets for each."""
        self.copies: list[Tensor] = []
        """What the CPU gets and changes, where that is not the program's own memory."""

    def lower(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            self.devices[value.device] = value
            return on_host(value) if value.is_cuda else value
        return [self.lower(each) for each in value] if isinstance(value, list) else value

    def lower_written(self, value: Any, in_place: bool) -> Any:
        if isinstance(value, list):
            return [self.lower_written(each, in_place) for each in value]
        if value is None:
            return None
        lowered = self.lower(value)
        if value.is_cuda and not (in_place and is_plain(value)):
            lowered = lowered.clone()  # the kernel may resize it, and an alias cannot grow
            self.copies.append(lowered)
        self.written[id(lowered)] = value
        return lowered

    def lift(self, result: Any, device: torch.device) -> Any:
        if isinstance(result, Tensor):
            return self.written[id(result)] if id(result) in self.written else copy_to_gpu(result, device)
        if isinstance(result, tuple):
            return tuple(self.lift(each, device) for each in result)
        if isinstance(result, list):
            return [self.lift(each, device) for each in result]
        return result


class Kernel:
    """Serves one operator. `compute` does its work, given a dict of its arguments with CPU tensors in them."""

    def __init__(self, operator: Any, compute: Callable[[dict[str, Any]], Any]) -> None:
        self._operator = operator
        self._compute = compute
        self._name = operator.overloadpacket.__name__
        parameters = operator._schema.arguments
        self._parameters = [each.name for each in parameters]
        self._with_tensors = [each.name for each in parameters if "Tensor" in str(each.type)]
        self._written = written_parameters(operator)
        self._tensors_only = []
        if not torch._C._should_allow_numbers_as_tensors(self._name):
            self._tensors_only = [each.name for each in parameters if isinstance(each.type, torch.TensorType)]

    def __call__(self, *positional: Any, **keywords: Any) -> Any:
        given = dict(zip(self._parameters, positional), **keywords)
        call = _Call()
        lowered = given.copy()
        for name in self._with_tensors:
            if name in given and name in self._written:
                lowered[name] = call.lower_written(given[name], in_place=self._name.endswith("_"))
            elif name in given:
                lowered[name] = call.lower(given[name])
        if len(call.devices) == 1:
            (device,) = call.devices
        elif not call.devices:  # a factory
            device = torch.empty(0, device=given["device"]).device
            lowered["device"] = torch.device("cpu")
        elif self._operator.has_kernel_for_dispatch_key(DispatchKey.CompositeExplicitAutograd):
            # PyTorch's own way for tensors on several devices, which takes them in turn or says what is wrong.
            return self._operator._op_dk(DispatchKey.CompositeExplicitAutograd, *positional, **keywords)
        else:
            device = common_device(self._name, given, self._written)

        if device.type == "cpu" and given.get("generator") is not None:  # which is what brought the call here
            raise RuntimeError("Expected a 'cpu' device type for generator but found 'cuda'")
        self._restore_tensors(lowered)
        if device in call.devices:
            show_the_witness(call.devices[device], call.devices[device])
        with current_gpu(device.index):  # as around a launch
            results = self._compute(lowered)
            for each in call.copies:
                write_back(call.written[id(each)], each)
            if self._name.startswith("_foreach_"):  # for other operators, autograd counts the change itself
                torch.autograd.graph.increment_version(list(call.written.values()))
            return call.lift(results, device)

    def _restore_tensors(self, lowered: dict[str, Any]) -> None:
        """A number that PyTorch made into a tensor, as in `x % 2`, reaches Python as a number again."""
        for name in self._tensors_only:
            if not isinstance(lowered[name], Tensor) and isinstance(lowered[name], Number):
                tensor = next(each for value in lowered.values() for each in tensors_in(value))
                lowered[name] = tensor.new_tensor(lowered[name], dtype=torch.result_type(tensor, lowered[name]))
