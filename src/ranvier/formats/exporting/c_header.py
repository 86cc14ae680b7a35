"""A model as one C99 header, which is also C++."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ranvier.data.targets import Classes
from ranvier.errors import InputError
from ranvier.formats.exporting.c_code import Body, Source, prefixed
from ranvier.formats.exporting.c_library import FLOATS, INTEGERS, Dialect
from ranvier.formats.exporting.c_macros import Macros
from ranvier.formats.exporting.c_size import Footprint, footprint
from ranvier.formats.exporting.graph import Node
from ranvier.formats.exporting.integers import Quantised
from ranvier.formats.exporting.interface import ImageInterface
from ranvier.formats.exporting.naming import c_string, identifier
from ranvier.formats.exporting.program import Program

# Larger work arrays could overflow a thread's stack, and are static.
_MOST_ON_STACK = 2**18
_THROUGH_INTEGERS = """\
@@API void @to_int(const float *inputs, int32_t *numbers)
{
    float scaled[@@INT_INPUTS];
    @scale(inputs, scaled);
    for (int i = 0; i < @@INT_INPUTS; ++i)
        numbers[i] = @is_blank(scaled[i]) ? @@INT_BLANK : (int32_t)scaled[i];
}

@@API void @predict(const float *inputs, float *outputs)
{
    int32_t numbers[@@INT_INPUTS], answers[@@INT_OUTPUTS];
    float scores[@@INT_OUTPUTS];
    @to_int(inputs, numbers);
    @predict_int(numbers, answers);
    for (int i = 0; i < @@INT_OUTPUTS; ++i)
        scores[i] = (float)answers[i];
    @decode(scores, outputs);
}"""


class Header(NamedTuple):
    text: str
    footprint: Footprint


def prefix_for(stem: str, name: str | None) -> str:
    """What the header's identifiers start with."""
    if name is None:
        name = identifier(stem, "net")
        return f"net_{name}" if name[0].isdigit() else name
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*", name):
        raise InputError(
            f"The name must be a letter, then letters, digits and single underscores; got {name!r}."
        )
    return name


def write_header(program: Program, prefix: str, quantised: Quantised | None = None) -> Header:
    source, macro = Source(), prefix.upper()
    if quantised:
        signature = "@@API void @predict_int(const int32_t *inputs, int32_t *outputs)"
        parts = [_computing(source, quantised.scores, INTEGERS, signature)]
    else:
        signature = "@@API void @predict(const float *inputs, float *outputs)"
        parts = [_computing(source, program.result, FLOATS, signature)]
    size = footprint(source)  # The other functions cost nothing unless they are called.
    parts += _around_integers(source, program, quantised) if quantised else []
    parts += [_choosing(classes)] if (classes := program.classes) else []
    code = prefixed("\n\n".join([*source.declarations(), *parts]), prefix)
    if classes:
        code += "\n\n" + _naming_classes(program, prefix)
    macros = "\n".join(Macros(macro).of(program, quantised))
    # With the digest, two models of one name clash, where the second would else be skipped.
    guard = f"{macro}_H_{hashlib.sha256((macros + code).encode()).hexdigest()[:8].upper()}"
    is_large = source.work_bytes > _MOST_ON_STACK
    text = f"""\
/* A neural network, exported by Ranvier. C99 or C++; link with -lm. It allocates nothing.
 *
{prefixed(_usage(program, quantised), prefix)}
 */
#ifndef {guard}
#define {guard}

#include <math.h>
#include <stdint.h>
#include <string.h>

/* Define this as nothing, in one file, to call the functions from others. */
#ifndef {macro}_API
#define {macro}_API static inline
#endif
/* As nothing, work arrays are on the stack. As static, only one call may run at a time. */
#ifndef {macro}_STORAGE
#define {macro}_STORAGE{" static" * is_large}
#endif

{macros}

{code}

#endif
"""
    return Header(text, size)


def _computing(source: Source, result: Node, dialect: Dialect, signature: str) -> str:
    body = Body(result, source, dialect)
    sizes = {"work": body.work_size, "window": body.window_size}
    arrays = [f"@@STORAGE {dialect.value} {name}[{size}];" for name, size in sizes.items() if size]
    source.work_bytes = max(source.work_bytes, 4 * sum(sizes.values()))
    return _function(signature, [*arrays, *body.lines])


def _function(signature: str, lines: Iterable[str]) -> str:
    return "\n".join([signature, "{", *(f"    {line}" for line in lines), "}"])


def _around_integers(source: Source, program: Program, quantised: Quantised) -> Iterator[str]:
    """The class from the integer scores, and the way to and from floats."""
    if program.classes:
        lines = list(_largest(program.result.size))
        if quantised.cuts:
            score = "outputs[0]" if quantised.scores.size == 1 else "outputs[1] - outputs[0]"
            lines = [f"return {' + '.join(f'({score} > {cut})' for cut in quantised.cuts)};"]
        yield _function("@@API int @class_int(const int32_t *outputs)", lines)
    for name, result in ("scale", quantised.before), ("decode", quantised.after):
        signature = f"static inline void @{name}(const float *inputs, float *outputs)"
        yield _computing(source, result, FLOATS, signature)
    yield source.calling(_THROUGH_INTEGERS, FLOATS)


def _largest(count: int) -> Iterator[str]:
    yield from ("int best = 0;", f"for (int i = 1; i < {count}; ++i)")
    yield from ("    if (outputs[i] > outputs[best])", "        best = i;", "return best;")


def _choosing(classes: Classes) -> str:
    """What `Classes.choose` does."""
    positive = classes.positive
    binary = [f"return outputs[{positive}] > @@THRESHOLD ? {positive} : {1 - positive};"]
    lines = binary if classes.binary else _largest(classes.labels.size)
    return _function("@@API int @class(const float *outputs)", lines)


def _naming_classes(program: Program, prefix: str) -> str:
    names = (f"    {c_string(name)}," for name in program.output_names())
    lines = ["static const char *const names[] = {", *names, "};", "return names[number];"]
    return _function(prefixed("@@API const char *@class_name(int number)", prefix), lines)


def _usage(program: Program, quantised: Quantised | None) -> str:
    decoder, chooses = program.decoder, bool(program.classes)
    what = "a probability for each class" if isinstance(decoder, Classes) else "each target, in its own units"
    takes = "an image, by row, then column, then channel"
    if not isinstance(program.interface, ImageInterface):
        takes = "one for each training column; NAN for a blank"
    lines = [
        f"float inputs[@@INPUTS];      {takes}",
        f"float outputs[@@OUTPUTS];    {what}",
        "@predict(inputs, outputs);",
        *["const char *answer = @class_name(@class(outputs));"] * chooses,
    ]
    if quantised:
        gives = (
            "each target times its _SCALE" if quantised.target_scales else "scores that rise with the outputs"
        )
        lines += [
            "",
            "The same without any floating point:",
            "int32_t numbers[@@INT_INPUTS];    each value times its _SCALE; @@INT_BLANK for a blank",
            f"int32_t answers[@@INT_OUTPUTS];   {gives}",
            "@predict_int(numbers, answers);",
            *["int number = @class_int(answers);"] * chooses,
        ]
    return "\n".join(f" *   {line}".rstrip() for line in lines)
