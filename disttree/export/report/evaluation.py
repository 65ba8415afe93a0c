"""An evaluation's own tables and plots, made fit for the report's content security policy."""

import re
from typing import NamedTuple

from disttree.errors import InputError, InputTypeError
from disttree.export.evaluation.page import fragment
from disttree.export.evaluation.result import Evaluation
from disttree.model import Fitted

# The user's text is escaped in a fragment, so it can match neither.
_STYLE_ELEMENT = re.compile(r"<style>(.*?)</style>", re.DOTALL)
_STYLE_ATTRIBUTE = re.compile(r' style="([^"]*)"')


class EmbeddedEvaluation(NamedTuple):
    markup: str
    style: str


def embedded(evaluation: object, model: Fitted) -> EmbeddedEvaluation:
    """The policy allows one style sheet and no inline style, so all the styles move to that sheet."""
    if not isinstance(evaluation, Evaluation):
        raise InputTypeError(
            f"`evaluation` is a {type(evaluation).__name__}. Give what the model's `evaluate` returns."
        )
    if (other := evaluation._subject.fingerprint) != model.fingerprint:
        raise InputError(
            f"`evaluation` is of the model {other[:12]}, but this report is of {model.fingerprint[:12]}. "
            "Call `evaluate` on this model."
        )
    markup = fragment(evaluation)
    inline = {style: number for number, style in enumerate(dict.fromkeys(_STYLE_ATTRIBUTE.findall(markup)))}
    rules = _STYLE_ELEMENT.findall(markup)
    rules += [f'[data-style="{number}"] {{{style}}}' for style, number in inline.items()]
    markup = _STYLE_ATTRIBUTE.sub(lambda found: f' data-style="{inline[found[1]]}"', markup)
    return EmbeddedEvaluation(_STYLE_ELEMENT.sub("", markup), "\n".join(rules))
