"""The variants of a model that one tuning compares: each combination of the values in `vary`."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from regtune.estimators import pipelines
from regtune.estimators.binding import Binding, check_tunable


class Variant(NamedTuple):
    #: By the names that `vary` has for them.
    settings: dict[str, Any]
    binding: Binding


def make_variants(estimator: Any, vary: Any, bind: Callable[[Any], Binding]) -> list[Variant]:
    """In the order of `vary`, whose last name changes fastest. `bind` gives an estimator the data.

    Variants with the same earlier steps share one reading of the data, and the sums made of it.
    """
    check_tunable(pipelines.last_step(estimator))
    values = _check_values(vary)
    own_names = {name: _name_in_last_step(estimator, name) for name in values}
    bindings: dict[tuple[int, ...], Binding] = {}
    variants = []
    for positions in itertools.product(*(range(len(each)) for each in values.values())):
        chosen = dict(zip(values, positions, strict=True))
        settings = {name: values[name][k] for name, k in chosen.items()}
        copies = {name: clone(value, safe=False) for name, value in settings.items()}
        own = {own_name: copies[name] for name, own_name in own_names.items() if own_name}
        earlier = {name: copies[name] for name in values if not own_names[name]}
        steps = tuple(chosen[name] for name in earlier)
        if steps in bindings:
            binding = bindings[steps].with_parameters(own)
        else:
            binding = bindings[steps] = bind(_configured(estimator, earlier, own))
        variants.append(Variant(settings, binding))
    return variants


def _configured(estimator: Any, earlier: dict[str, Any], own: dict[str, Any]) -> Any:
    if not earlier and not own:
        return estimator
    varied = clone(estimator).set_params(**earlier)
    pipelines.last_step(varied).set_params(**own)
    return varied


def _check_values(vary: Any) -> dict[str, list[Any]]:
    if vary is None:
        return {}
    if not isinstance(vary, Mapping):
        raise ValueError(f"vary must be a dict such as {{'l1_ratio': [0.1, 1]}}; got {vary!r}.")
    for name, values in vary.items():
        is_array = isinstance(values, np.ndarray) and values.ndim > 0
        is_listed = is_array or (isinstance(values, Sequence) and not isinstance(values, str))
        if not is_listed or len(values) == 0:
            raise ValueError(f"vary[{name!r}] must be a list of values to try; got {values!r}.")
    return {
        name: values.tolist() if isinstance(values, np.ndarray) else list(values)
        for name, values in vary.items()
    }


def _name_in_last_step(estimator: Any, name: Any) -> str | None:
    """None for a parameter of an earlier step. The last step's may go without their prefix."""
    final = pipelines.last_step(estimator)
    prefix = pipelines.prefix_of_last_step(estimator)
    own = str(name).removeprefix(prefix)
    if own in final.get_params():
        if own in ("alpha", "C"):
            raise ValueError(f"vary cannot hold {name!r}, which is the strength. Pass it as grid.")
        return own
    if pipelines.is_of_earlier_step(estimator, name):
        return None
    owner = type(final).__name__ + (" or of an earlier step" if prefix else "")
    raise ValueError(
        f"vary names {name!r}, which is no parameter of {owner}. "
        f"{type(final).__name__} has {', '.join(final.get_params())}."
    )
