"""A second header, with examples and a function that runs them on the device."""

import numpy as np

from ranvier.formats.exporting.c_code import c_array, prefixed
from ranvier.formats.exporting.naming import c_comment


def write_vectors(
    header: str, prefix: str, inputs: np.ndarray, outputs: np.ndarray, slack: np.ndarray | None = None
) -> str:
    """Each float output may be off by its `slack`. Integers have none, and must match exactly."""
    is_float = slack is not None
    kind, suffix, size = ("float", "", "@@") if is_float else ("int32_t", "_int", "@@INT_")
    tables = [c_array("@test_inputs", inputs), c_array("@test_outputs", outputs)]
    if slack is not None:
        tables.append(c_array("@test_slack", slack.astype(np.float32)))
    wanted = f"@test_outputs[row * {size}OUTPUTS + i]"
    wrong = f"!(fabsf(outputs[i] - {wanted}) <= @test_slack[i])" if is_float else f"outputs[i] != {wanted}"
    declarations = "\n\n".join(tables)
    code = f"""\
#ifndef @@VECTORS_H
#define @@VECTORS_H

#define @@VECTORS {len(inputs)}

{declarations}

/* The number of outputs that are wrong: 0 if all is well. */
static inline int @self_test(void)
{{
    int wrong = 0;
    for (int row = 0; row < @@VECTORS; ++row) {{
        {kind} outputs[{size}OUTPUTS];
        @predict{suffix}(@test_inputs + row * {size}INPUTS, outputs);
        for (int i = 0; i < {size}OUTPUTS; ++i)
            wrong += {wrong};
    }}
    return wrong;
}}

#endif
"""
    return f"/* Test vectors. Include {c_comment(header)} first. */\n" + prefixed(code, prefix)
