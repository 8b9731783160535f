"""The optimizers. PyTorch's `foreach` and `fused` choose among its implementations, and here change nothing."""

from collections.abc import Callable
from typing import Literal

from .. import _native as native
from .._errors import ArgumentError
from .._recording import enable_grad
from ._optimizer import Loss, Optimizer, Parameters


class SGD(Optimizer):
    """Stochastic gradient descent, with or without momentum."""

    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        settings = {"momentum": momentum, "dampening": dampening, "weight_decay": weight_decay, "nesterov": nesterov}
        super().__init__("sgd", params, lr=lr, **settings, maximize=maximize)


class Adam(Optimizer):
    """Steps that running means of the gradient and of its square scale. Weight decay adds to the gradient."""

    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        settings = {"betas": betas, "eps": eps, "weight_decay": weight_decay, "amsgrad": amsgrad}
        super().__init__("adam", params, lr=lr, **settings, maximize=maximize)


class AdamW(Optimizer):
    """Adam, with a weight decay that shrinks the parameters directly."""

    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        settings = {"betas": betas, "eps": eps, "weight_decay": weight_decay, "amsgrad": amsgrad}
        super().__init__("adamw", params, lr=lr, **settings, maximize=maximize)


class RMSprop(Optimizer):
    """Steps that a running mean of the gradient's square scales."""

    def __init__(
        self,
        params: Parameters,
        lr: float = 0.01,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
    ) -> None:
        settings = {"eps": eps, "weight_decay": weight_decay, "momentum": momentum, "centered": centered}
        super().__init__("rmsprop", params, lr=lr, alpha=alpha, **settings, maximize=maximize)


class LBFGS(Optimizer):
    """A quasi-Newton method for smooth losses, over one group. A step takes up to max_iter iterations."""

    def __init__(
        self,
        params: Parameters,
        lr: float = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: Literal["strong_wolfe"] | None = None,
    ) -> None:
        if line_search_fn not in (None, "strong_wolfe"):
            raise ArgumentError(f'lbfgs: line_search_fn is {line_search_fn!r}, not None or "strong_wolfe"')
        limits = {"max_iter": max_iter, "max_eval": max_eval or 0, "history_size": history_size}
        tolerances = {"tolerance_grad": tolerance_grad, "tolerance_change": tolerance_change}
        super().__init__("lbfgs", params, lr=lr, **limits, **tolerances, strong_wolfe=line_search_fn is not None)

    def step(self, closure: Callable[[], Loss] | None = None) -> Loss | None:
        """Calls the closure at several points, and returns its first loss. Each call has to set the gradients."""
        if closure is None:
            return super().step()
        evaluate, capsule = enable_grad()(closure), self._handle.capsule
        first = loss = evaluate()
        try:
            while native.tensor_lbfgs_continue(capsule, loss):
                loss = evaluate()
        except BaseException:
            native.tensor_lbfgs_cancel(capsule)
            raise
        return first
