"""scikit-learn's estimator protocol, without importing scikit-learn."""

from inspect import Parameter, signature
from typing import Any, Self

from glyphmatch.errors import check_choice


class Estimator:
    """A subclass stores each argument of `__init__` unchanged, under its own name."""

    @classmethod
    def _parameters(cls) -> dict[str, Parameter]:
        return dict(signature(cls).parameters)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._parameters()}

    def set_params(self, **params: Any) -> Self:
        for name, value in params.items():
            setattr(self, check_choice("The option", name, self._parameters()), value)
        return self

    def __repr__(self) -> str:
        changed = (
            f"{name}={getattr(self, name)!r}"
            for name, parameter in self._parameters().items()
            if getattr(self, name) != parameter.default
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(three_d_array=True, positive_only=True),
        )
