"""The flags of `train` and `tune` that stand for the estimators' parameters, made from their declarations."""

import inspect
from collections.abc import Container
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from disttree.algorithms.domains import SWITCH
from disttree.algorithms.parameters import DECLARED, Parameter, our_name
from disttree.cli.options import option, split_list
from disttree.errors import InputError

DEPTH_OF = {"cart": 10, "forest": 12}  # data that needs a command is too large for a fully grown tree


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def parameter_flags(left_out: Container[str]) -> list[inspect.Parameter]:
    """An option for each other declared parameter."""
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    return [
        inspect.Parameter(name, kind, default=None, annotation=_annotation(name, each))
        for name, each in DECLARED.items()
        if name not in left_out
    ]


def _annotation(name: str, parameter: Parameter) -> Any:
    others = {**parameter.defaults, **(DEPTH_OF if name == "max_depth" else {})}
    defaults = [f"default: {parameter.default}", *(f"{key}: {value}" for key, value in others.items())]
    owners = "" if parameter.of is None else f" For {', '.join(parameter.of)}."
    words = f"{parameter.help}{owners} [{'; '.join(defaults).lower()}]"
    if parameter.domain is SWITCH:
        return Annotated[bool | None, typer.Option(help=words, show_default=False)]
    return Annotated[str | None, option(parameter.domain.metavar, words)]


def parsed(name: str, text: str | bool) -> Any:
    """The value that a flag's text spells."""
    if isinstance(text, bool):
        return text
    is_pairs = name == "class_weight"
    try:
        if is_pairs and text.lower() == "none":
            return None
        if is_pairs and text not in ("balanced", "balanced_subsample"):
            pairs = (pair.rsplit("=", 1) for pair in split_list([text]))
            return {label: float(weight) for label, weight in pairs}
        return DECLARED[name].domain.parse(text)
    except ValueError:
        wanted = "`balanced` or pairs such as yes=5,no=1" if is_pairs else DECLARED[name].domain.words
        raise InputError(f"{flag(name)} is {text!r}, but must be {wanted}.") from None


class TrainCommand(TyperCommand):
    """Answers another library's name for a parameter with ours."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except Exception as error:
            given = getattr(error, "option_name", "")
            if hasattr(error, "possibilities") and (ours := our_name(given, DECLARED)):
                own = "--continue-from" if ours == "warm_start" else flag(ours)
                raise InputError(f"There is no option {given}. Here it is called {own}.") from None
            raise
