"""scikit-learn's estimator protocol, without importing scikit-learn."""

import sys
from inspect import Parameter, signature
from typing import Any, Self

from glyphmatch.errors import NotFittedError, check_choice


class Estimator:
    """A subclass stores each argument of `__init__` unchanged, under its own name."""

    _aliases: tuple[str, ...] = ()
    """Arguments that are other names for options."""

    @classmethod
    def _parameters(cls) -> dict[str, Parameter]:
        return dict(signature(cls).parameters)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in self._parameters() if name not in self._aliases
        }

    def set_params(self, **params: Any) -> Self:
        for name, value in params.items():
            setattr(self, check_choice("The option", name, self._parameters()), value)
        return self

    def __repr__(self) -> str:
        defaults = self._parameters()
        changed = (
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(defaults[name].default)
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def get_metadata_routing(self) -> Any:
        """Without it, a `Pipeline` cannot be scored once metadata routing is enabled."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="sample_weight", alias=None)
        return request

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(three_d_array=True, sparse=True),
        )


def not_fitted(message: str) -> NotFittedError:
    if "sklearn" not in sys.modules:
        return NotFittedError(message)
    from glyphmatch.models import sklearn_errors

    return sklearn_errors.NotFittedError(message)
