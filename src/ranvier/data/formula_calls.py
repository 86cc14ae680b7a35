"""Reading one call of a formula, such as `I(Sepal.Length^2)`, into an expression tree.

Python's parser reads it, once R's names and operators are respelled. Nothing is evaluated.
"""

import ast
import math
import re
from collections.abc import Callable
from functools import reduce

from ranvier.data.expressions import FUNCTIONS, Expression
from ranvier.errors import InputError

FACTOR = ("factor", "as.factor", "C")

_PIECE = re.compile(
    r"""(?P<text>"[^"]*"|'[^']*')|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)L?"""
    r"|(?P<name>`[^`]+`|[\w.]+)|!=|&&?|\|\|?|[!^#\s]"
)
_RESPELLED = {"^": "**", "&": " and ", "|": " or ", "!": " not ", "#": "?", "!=": "!="}
_CONSTANTS = {"TRUE": 1.0, "FALSE": 0.0, "pi": math.pi}
_SYMBOLS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^", ast.And: "&", ast.Or: "|"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "=="},
}
_SECOND_ARGUMENT = {"log": "base", "poly": "degree"}


def parse_call(text: str, find: Callable[[str], str]) -> Expression:
    """`find` gives the column that a name means. Only the outermost call may be `factor` or `cbind`."""
    pieces: list[str] = []

    def respell(piece: re.Match[str]) -> str:
        if piece["number"]:
            return f" {float(piece['number'])!r} "
        if piece.lastgroup is None:
            return _RESPELLED.get(piece[0]) or _RESPELLED.get(piece[0][0], " ")
        pieces.append(piece[0])
        return f" _{len(pieces) - 1} "

    def typed(placeholder: str) -> str:
        if not placeholder.startswith("_"):  # `inf`, from a number too large
            raise SyntaxError
        return pieces[int(placeholder[1:])]

    def is_text(node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and typed(node.id)[0] in "'\""

    def call(
        name: str, arguments: list[ast.expr], keywords: list[ast.keyword], outermost: bool
    ) -> Expression:
        if name not in (*FUNCTIONS, "I", "cbind", *FACTOR):
            listed = ", ".join(sorted([*filter(str.isalnum, FUNCTIONS), "I", *FACTOR], key=str.lower))
            raise InputError(f"A formula cannot call {name!r}. It can call {listed}.")
        for keyword in keywords:
            if (label := typed(keyword.arg or "")) != _SECOND_ARGUMENT.get(name):
                raise InputError(f"In {text}, {name} takes no argument named {label!r}.")
        trees = [convert(node) for node in (*arguments, *(keyword.value for keyword in keywords))]
        if not trees or (name in ("I", *FACTOR) and len(trees) > 1):
            raise InputError(f"In {text}, {name} cannot take {len(trees)} arguments.")
        if name in ("cbind", *FACTOR) and not outermost:
            raise InputError(f"In {text}, {name} cannot stand inside another call.")
        return trees[0] if name == "I" else ("factor" if name in FACTOR else name, *trees)

    def convert(node: ast.expr, outermost: bool = False) -> Expression:
        match node:
            case ast.Constant(float(number)):
                return number
            case ast.Name(placeholder) if not is_text(node):
                name = typed(placeholder)
                return _CONSTANTS[name] if name in _CONSTANTS else find(name.strip("`"))
            case ast.UnaryOp(ast.Not(), operand):
                return "!", convert(operand)
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return "-" if isinstance(sign, ast.USub) else "+", 0.0, convert(operand)
            case ast.Compare(left, [ast.NotEq()], [right]):
                return "!", convert(ast.Compare(left, [ast.Eq()], [right]))
            case ast.Compare(ast.Name() as left, [ast.Eq()], [ast.Name() as right]) if is_text(
                left
            ) != is_text(right):
                column, label = (right, left) if is_text(left) else (left, right)
                return "is", convert(column), typed(label.id)[1:-1]
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]) if (
                type(operator) in _SYMBOLS
            ):
                return _SYMBOLS[type(operator)], convert(left), convert(right)
            case ast.BoolOp(joint, values):
                return reduce(lambda left, right: (_SYMBOLS[type(joint)], left, right), map(convert, values))
            case ast.Call(ast.Name(placeholder), arguments, keywords):
                return call(typed(placeholder), arguments, keywords, outermost)
        raise SyntaxError

    try:
        return convert(ast.parse(_PIECE.sub(respell, text).strip(), mode="eval").body, outermost=True)
    except InputError:
        raise
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(
            f"{text} cannot be read. A call may hold columns, numbers, other calls, + - * / ^, "
            'comparisons such as x > 0 or sex == "male", and ! & |.'
        ) from None
