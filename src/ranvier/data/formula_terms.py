"""From the text of a formula to its responses and terms.

formulaic only parses it. Its evaluator runs Python, and its expansion has no bound on size.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

from ranvier.data.expressions import function_of
from ranvier.data.formula import Variable, require_few_inputs
from ranvier.data.formula_calls import parse_call
from ranvier.errors import InputError
from ranvier.limits import MAX_COLUMNS

Find = Callable[[str], str]  # from a name as typed to the column that it means
Terms = dict[frozenset[int], None]  # an ordered set; each term is the places of its variables

_HINT = "Write it as in R, such as y ~ a * b + log(c), with backticks around a name like `body mass`."


def _symbol(node: Any) -> str:
    """The operator at the top of a syntax tree, or "" for a single token."""
    return node.operator.symbol if hasattr(node, "operator") else ""


@lru_cache(maxsize=16)
def _sides(text: str) -> tuple[Any, Any]:
    # formulaic brings pandas with it, and loading a model needs neither.
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultOperatorResolver
    from formulaic.parser.algos.tokenize import tokenize
    from formulaic.parser.algos.tokens_to_ast import tokens_to_ast

    try:
        tree: Any = tokens_to_ast(tokenize(text), DefaultOperatorResolver())
    except (FormulaicError, IndexError, KeyError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"The formula {text!r} cannot be read: {reason}. {_HINT}") from None
    if _symbol(tree) != "~" or len(sides := list(tree.args)) != 2:
        raise InputError(f"The formula {text!r} needs a response, a ~, and then the inputs. {_HINT}")
    return sides[0], sides[1]


def _summands(node: Any) -> list[tuple[str, Any]]:
    """Each part of a chain of + and -, with its sign. A chain may be too long to recurse down."""
    parts = []
    while (sign := _symbol(node)) in ("+", "-"):
        *earlier, last = node.args
        parts.append((sign, last))
        node = earlier[0] if earlier else None
    return [("+", node)] * (node is not None) + parts[::-1]


def _variable(token: Any, find: Find) -> Variable:
    if token.kind.value == "name":
        return Variable(name := find(token.token), name)
    if token.kind.value != "python":
        raise InputError(
            f"{token.token} cannot be a term. Put arithmetic inside I(), and backticks around a column's "
            "name or position if it is a number."
        )
    variable = Variable(token.token, parse_call(token.token, find))
    if not variable.columns:
        raise InputError(f"{token.token} uses no column.")
    return variable


def parse_responses(text: str, find: Find = str) -> list[Variable]:
    """What stands before the ~, as typed: `y`, `log(y)`, `factor(y)`, `a + b` or `cbind(a, b)`."""
    responses = []
    for sign, node in _summands(_sides(text)[0]):
        if sign == "-" or _symbol(node):
            raise InputError("Before the ~, only + may join responses. Put arithmetic inside I().")
        response = _variable(node, find)
        if function_of(response.expression) != "cbind":
            responses.append(response)
        elif all(isinstance(name, str) for name in response.expression[1:]):
            responses += [Variable(name, name) for name in response.expression[1:]]
        else:
            raise InputError(f"In {response.name}, cbind takes only columns. Join other responses with +.")
    return list({response.expression: response for response in responses}.values())


class Expansion:
    """The terms after the ~, in R's order. `dot` gives the columns that `.` stands for.

    `parts` gives the names that a column goes by: itself, or those of a date's parts.
    """

    def __init__(
        self, text: str, find: Find, dot: Callable[[], Iterable[str]], parts: Callable[[str], Sequence[str]]
    ) -> None:
        self._find, self._dot, self._parts = find, dot, parts
        self._places: dict[Any, int] = {}
        self.variables: list[Variable] = []
        self.intercept = True
        try:
            self.terms = sorted(self._expand(_sides(text)[1]), key=len)
        except RecursionError:
            raise InputError("The formula is nested too deeply.") from None

    def _expand(self, node: Any, added: bool = True) -> Terms:
        if not (symbol := _symbol(node)):
            return self._leaf(node, added)
        if symbol in ("+", "-"):
            terms: Terms = {}
            for sign, part in _summands(node):
                found = self._expand(part, added == (sign == "+"))
                if sign == "+":
                    terms |= found
                else:
                    for term in found:
                        terms.pop(term, None)
            require_few_inputs(len(terms))
            return terms
        if symbol not in ("*", ":", "/", "^", "**"):
            raise InputError(f"A formula joins terms with + - * : / or ^, not with {symbol!r}.")
        first, second = node.args
        left = self._expand(first, added)
        if symbol in ("^", "**"):
            return _power(left, second)
        right = self._expand(second, added)
        if symbol == "/":
            return left | _cross({frozenset().union(*left): None}, right)
        return _cross(left, right) if symbol == ":" else left | right | _cross(left, right)

    def _leaf(self, token: Any, added: bool) -> Terms:
        if token.kind.value == "value" and token.token in ("0", "1"):
            self.intercept = added == (token.token == "1")
            return {}
        if token.kind.value == "value" and token.token == ".":
            found = [Variable(name, name) for name in self._dot()]
        else:
            found = [_variable(token, self._find)]
        terms: Terms = {}
        for whole in found:
            is_column = whole.name == whole.expression
            for variable in (
                [Variable(name, name) for name in self._parts(whole.name)] if is_column else [whole]
            ):
                if variable.expression not in self._places:
                    self._places[variable.expression] = len(self.variables)
                    self.variables.append(variable)
                terms[frozenset([self._places[variable.expression]])] = None
        return terms


def _cross(left: Terms, right: Terms) -> Terms:
    terms: Terms = {}
    for term in left:
        terms |= dict.fromkeys(term | other for other in right)
        if len(terms) > MAX_COLUMNS:
            raise InputError(
                f"The formula expands to more than {MAX_COLUMNS:,} terms, which is Ranvier's limit. "
                "Use fewer interactions."
            )
    return terms


def _power(base: Terms, exponent: Any) -> Terms:
    if _symbol(exponent) or not exponent.token.isdecimal() or not int(exponent.token):
        raise InputError("After ^ comes a whole number above 0. For a column's power, write I(x^0.5).")
    terms = base
    for _ in range(min(int(exponent.token), len(base)) - 1):
        terms = _cross(base, terms)
    return terms
