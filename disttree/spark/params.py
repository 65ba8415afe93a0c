"""MLlib's parameters, declared once for each estimator and its model.

pyspark's own classes for trees' parameters are private. The few underscored methods of `Params` that this
package calls are those that every subclass must use.
"""

import difflib
import re
from collections.abc import Callable
from typing import Any, ClassVar, Self

from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import HasWeightCol

from disttree.algorithms import domains as d
from disttree.algorithms.parameters import MOST_BINS, refusal
from disttree.errors import InputTypeError

_TEXT, _WHOLE, _REAL = TypeConverters.toString, TypeConverters.toInt, TypeConverters.toFloat
_SWITCH = TypeConverters.toBoolean
_TYPE_NAMES = {_TEXT: "str", _WHOLE: "int", _REAL: "float", _SWITCH: "bool"}
_TYPE_NAMES |= {TypeConverters.toListString: "list of str", TypeConverters.toListFloat: "list of float"}
_STRATEGIES = ["auto", "all", "onethird", "sqrt", "log2"]


class CheckedParam(Param):
    """A parameter with its default, if it has one, and the values that it may take."""

    def __init__(
        self, convert: Callable[[Any], Any], default: Any, doc: str, domain: d.Domain | None = None
    ) -> None:
        super().__init__(Params._dummy(), "", doc, convert)
        self.default, self.domain = default, domain

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def docstring_entry(self) -> str:
        """Its two lines in a section of numpydoc's."""
        kind = _TYPE_NAMES[self.typeConverter] + (" or None" if self.default is None else "")
        return f"{self.name} : {kind}, default={self.default!r}\n    {self.doc}\n"


def _choice(options: list[str], doc: str) -> CheckedParam:
    """MLlib takes these in any case. The first is the default."""
    words = d.one_of(*options)
    return CheckedParam(_TEXT, options[0], doc, d.Domain(words.words, lambda text: words.holds(text.lower())))


def _is_strategy(text: str) -> bool:
    if re.fullmatch(r"\d+", text):
        return int(text) > 0
    try:
        return text.lower() in _STRATEGIES or 0 < float(text) <= 1
    except ValueError:
        return False


def _strategy(default: str) -> CheckedParam:
    domain = d.Domain(f"{d.one_of(*_STRATEGIES).words}, a count, or a fraction such as '0.5'", _is_strategy)
    return CheckedParam(_TEXT, default, f"The features that each node draws: {domain.words}.", domain)


def _are_thresholds(values: list[float]) -> bool:
    return all(each >= 0 for each in values) and values.count(0) <= 1


class TreeParams(HasWeightCol):
    """Every subclass gets a `getName` and a `setName` for each parameter, unless it has its own."""

    # fmt: off
    featuresCol = CheckedParam(_TEXT, "features", "The column of feature vectors.")
    featuresCols = CheckedParam(TypeConverters.toListString, None, "Feature columns, in place of a vector.")
    labelCol = CheckedParam(_TEXT, "label", "The column to predict.")
    weightCol = CheckedParam(_TEXT, None, "The column of the rows' weights.")
    predictionCol = CheckedParam(_TEXT, "prediction", "The output column of predictions.")
    leafCol = CheckedParam(_TEXT, "", "The output column of leaves, numbered from the left in each tree.")
    maxDepth = CheckedParam(_WHOLE, 5, "The deepest a leaf may be. The root has depth 0.", d.whole(0))
    maxBins = CheckedParam(_WHOLE, 32, "The bins of each numeric feature.", d.whole(2, MOST_BINS))
    minInstancesPerNode = CheckedParam(_WHOLE, 1, "The fewest rows in a leaf.", d.whole(1))
    minWeightFractionPerNode = CheckedParam(
        _REAL, 0.0, "The least share of the weight in a leaf.",
        d.real("0 or more, and below 0.5", lambda x: 0 <= x < 0.5))
    minInfoGain = CheckedParam(_REAL, 0.0, "The least fall in a node's impurity for a split.", d.NOT_NEGATIVE)
    seed = CheckedParam(_WHOLE, 0, "The seed of an ensemble's draws.")
    maxMemoryInMB = CheckedParam(_WHOLE, 256, "Has no effect.")
    cacheNodeIds = CheckedParam(_SWITCH, False, "Has no effect.")
    checkpointInterval = CheckedParam(_WHOLE, 10, "Has no effect.")
    # fmt: on

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        for name in cls._declared():
            for prefix, accessor in (("get", _getter(name)), ("set", _setter(name))):
                if not hasattr(cls, method := prefix + name[0].upper() + name[1:]):
                    accessor.__name__, accessor.__doc__ = method, getattr(cls, name).doc
                    setattr(cls, method, accessor)

    @classmethod
    def _declared(cls) -> dict[str, CheckedParam]:
        return {name: each for name in dir(cls) if isinstance(each := getattr(cls, name, None), CheckedParam)}

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self._setDefault(
            **{name: each.default for name, each in self._declared().items() if each.default is not None}
        )
        self.setParams(**params)

    def setParams(self, **params: Any) -> Self:
        """Set parameters by name. None returns one to its default."""
        known = self._declared()
        for name, value in params.items():
            if name not in known:
                nearest = difflib.get_close_matches(name, known, n=1)
                fix = f"Did you mean `{nearest[0]}`?" if nearest else "`explainParams()` lists them."
                raise InputTypeError(f"{type(self).__name__} has no parameter `{name}`. {fix}")
            if value is None:
                self.clear(self.getParam(name))
            else:
                self._set(**{name: value})
        return self

    def _checked(self) -> dict[str, Any]:
        """Every parameter's value, or None. As in MLlib, values are checked only when they are used."""
        values = {}
        for name, declared in self._declared().items():
            values[name] = value = self.getOrDefault(name) if self.isDefined(name) else None
            if self.isDefined(name) and declared.domain and not declared.domain.holds(value):
                raise refusal(name, value, declared.domain.words)
        if values["featuresCols"] and self.isSet("featuresCol"):
            raise refusal("featuresCol", values["featuresCol"], "left unset when `featuresCols` is given")
        return values


def _getter(name: str) -> Callable[..., Any]:
    return lambda self: self.getOrDefault(name)


def _setter(name: str) -> Callable[..., Any]:
    return lambda self, value: self.setParams(**{name: value})


class _ClassParams(TreeParams):
    probabilityCol = CheckedParam(_TEXT, "probability", "The output column of the classes' probabilities.")
    rawPredictionCol = CheckedParam(_TEXT, "rawPrediction", "The output column of the classes' raw scores.")
    thresholds = CheckedParam(
        TypeConverters.toListFloat,
        None,
        "One for each class. The class with the largest probability over its threshold is predicted.",
        d.Domain("numbers above 0, of which one may be 0", _are_thresholds),
    )


class _VarianceParams(TreeParams):
    supportedImpurities: ClassVar = ["variance"]
    impurity = _choice(["variance"], "The impurity to lower: variance.")


class _ClassTreeParams(_ClassParams):
    supportedImpurities: ClassVar = ["entropy", "gini"]
    impurity = _choice(["gini", "entropy"], "The impurity to lower: gini or entropy.")
    pruneTree = CheckedParam(_SWITCH, True, "Whether to undo the splits whose leaves all predict one class.")


class _EnsembleParams(TreeParams):
    supportedFeatureSubsetStrategies: ClassVar = _STRATEGIES
    subsamplingRate = CheckedParam(_REAL, 1.0, "The share of the rows that each tree draws.", d.FRACTION)


class _ForestParams(_EnsembleParams):
    numTrees = CheckedParam(_WHOLE, 20, "The number of trees.", d.whole(1))
    bootstrap = CheckedParam(_SWITCH, True, "Whether each tree draws its own sample of the rows.")
    featureSubsetStrategy = _strategy("auto")


class _BoostingParams(_EnsembleParams, _VarianceParams):
    maxIter = CheckedParam(_WHOLE, 20, "The most rounds.", d.whole(1))
    stepSize = CheckedParam(_REAL, 0.1, "How far each round steps.", d.FRACTION)
    featureSubsetStrategy = _strategy("all")
    validationIndicatorCol = CheckedParam(_TEXT, None, "The boolean column of rows to stop early by.")
    validationTol = CheckedParam(_REAL, 0.01, "The least relative fall in those rows' loss.", d.NOT_NEGATIVE)


class TreeClassifierParams(_ClassTreeParams):
    pass


class TreeRegressorParams(_VarianceParams):
    varianceCol = CheckedParam(_TEXT, None, "The output column of the label's variance in each row's leaf.")


class ForestClassifierParams(_ForestParams, _ClassTreeParams):
    pass


class ForestRegressorParams(_ForestParams, _VarianceParams):
    pass


class BoostingClassifierParams(_BoostingParams, _ClassParams):
    supportedLossTypes: ClassVar = ["logistic"]
    lossType = _choice(["logistic"], "The loss to lower: logistic.")


class BoostingRegressorParams(_BoostingParams):
    supportedLossTypes: ClassVar = ["squared", "absolute"]
    lossType = _choice(["squared", "absolute"], "The loss to lower: squared or absolute.")
