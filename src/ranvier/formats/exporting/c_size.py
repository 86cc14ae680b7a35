"""What a header takes of a Cortex-M0, without asking a compiler.

The bytes of code were fitted to arm-none-eabi-gcc 12 at -Os with newlib-nano, which the tests compare.
"""

from typing import NamedTuple

from ranvier.formats.exporting.c_code import Source

_ENTRY = 90
_OPERATIONS = {"loop": 30, "product": 18, "integer": 3}
_ANY_OPERATION = 8
_HELPERS = {"sparse": 26, "exp": 180, "ratio": 90, "rescale": 320, "window": 230}
# The compiler's and libm's routines for a processor with no floating point, by what needs them.
_FROM_LIBM = ("sin", "cos", "tan", "log", "sqrt", "atan", "floor", "ceil", "round", "^")
_ROUTINES = {
    ("float",): 1470,
    ("/", *_FROM_LIBM): 700,
    ("subtract", *_FROM_LIBM): 800,
    _FROM_LIBM: 560,
    ("exp", "lookup"): 64,
    ("divide_index", "lookup"): 470,
    ("rescale",): 120,
    ("sin", "cos", "tan"): 4900,
    ("log",): 1000,
    ("^",): 2900,
    ("atan",): 630,
    ("sqrt",): 310,
}
# Stack frames: of the header's functions, of the float routines, and of libm's.
_FRAMES = {("float", "rescale"): 120, ("float",): 80, _FROM_LIBM: 100, ("sin", "cos", "tan"): 400}


class Footprint(NamedTuple):
    """Bytes. All but `constants` and `work` are estimates."""

    constants: int
    code: int
    library: int  # for floating point and division, which other code may share
    work: int
    stack: int  # besides `work`

    @property
    def flash(self) -> int:
        return self.constants + self.code + self.library

    @property
    def ram(self) -> int:
        return self.work + self.stack


def footprint(source: Source) -> Footprint:
    code = _ENTRY + sum(_OPERATIONS.get(name, _ANY_OPERATION) * n for name, n in source.operations.items())
    code += sum(_HELPERS.get(name, 0) for name in source.helpers)
    needs = {*+source.operations, *source.helpers}
    needs |= {"float"} if "rescale" not in needs else set()
    library, stack = (
        sum(size for users, size in sizes.items() if needs.intersection(users))
        for sizes in (_ROUTINES, _FRAMES)
    )
    constants = sum(table.nbytes for table in source.tables.values())
    return Footprint(constants, code, library, source.work_bytes, stack)
