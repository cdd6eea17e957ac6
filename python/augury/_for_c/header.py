"""The C header of an exported function."""

import re
import textwrap

from augury import _native
from augury._for_c.signature import Signature, Type

MARK = "/* Written by augury.export."

KEYWORDS = frozenset(
    """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class co_await
    co_return co_yield compl complex concept const const_cast consteval constexpr constinit continue decltype default
    delete do double dynamic_cast else enum errno explicit export extern false float for friend goto if inline int linux
    long main mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register
    reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast stderr stdin stdout
    struct switch template this thread_local throw true try typedef typeid typename typeof union unix unsigned using
    virtual void volatile wchar_t while xor xor_eq
    """.split()
)


def is_identifier(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)) and name not in KEYWORDS


def header(name: str, signature: Signature, names: list[str], about: str | None, linking: str) -> str:
    """`names` are those of the parameters, `about` is the docstring, and `linking` says what else a program needs."""
    taken: set[str] = set()

    def unique(wanted: str) -> str:
        # Names in capitals are what macros have.
        wanted = wanted.lower() if wanted.isascii() else "argument"
        while not is_identifier(wanted) or wanted in taken or wanted.endswith("_t"):
            wanted += "_"
        taken.add(wanted)
        return wanted

    results = ["result"] if len(signature.results) == 1 else [f"result{at}" for at in range(len(signature.results))]
    parts = [part for own, it in zip(names, signature.parameters) for part in _parts(own, it, is_result=False)]
    parts += [part for own, it in zip(results, signature.results) for part in _parts(own, it, is_result=True)]
    declared = ",\n    ".join(f"{spelling}{unique(own)}" for spelling, own in parts)
    notes = [about] if about else []
    notes += [f"Signature: {signature}"]
    if any(result.kind != "number" for result in signature.results):
        notes += ["A string or an array that it gives comes from malloc. The caller frees it."]
    comment = textwrap.indent("\n\n".join(notes), " * ", lambda _: True)
    # Neither a docstring's `*/` nor a backslash at the end of a line may end the comment or join it to the code.
    comment = re.sub(r"(?<=\*)(?=[/\\])|(?<=/)(?=\*)|(?<=\?\?)", " ", comment)
    comment = "\n".join(line.rstrip() for line in comment.splitlines())
    return f"""{MARK} {linking} */
#ifndef AUGURY_EXPORTED_{name}
#define AUGURY_EXPORTED_{name}

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

{_statuses()}
#ifdef __cplusplus
extern "C"
#endif
/*
{comment}
 */
augury_status {name}(
    {declared or "void"});

#endif
"""


def _parts(name: str, kind: Type, is_result: bool) -> list[tuple[str, str]]:
    """The type and the name of each value that C has for a parameter or a result."""
    star = "*" * is_result
    if kind.kind == "number":
        return [(f"{kind.spelling} {star}", name)]
    is_const = not is_result and (kind.is_const or kind.kind in ("str", "bytes"))
    lengths = [f"{name}_size"] if kind.kind in ("str", "bytes") else []
    axes = [axis for axis, length in enumerate(kind.lengths) if length is None]
    lengths += [f"{name}_length{axis if len(kind.lengths) > 1 else ''}" for axis in axes]
    return [(f"{'const ' * is_const}{kind.spelling} *{star}", name)] + [(f"int64_t {star}", it) for it in lengths]


def _statuses() -> str:
    named = [("Ok", 0), ("Unsupported", 1), *_native.statuses()]
    constants = {"AUGURY" + re.sub("(?=[A-Z])", "_", name).upper(): (name, number) for name, number in named}
    members = ",\n".join(f"    {constant} = {number}" for constant, (_, number) in constants.items())
    cases = "\n".join(f'    case {constant}: return "{name}";' for constant, (name, _) in constants.items())
    return f"""#ifndef AUGURY_STATUS
#define AUGURY_STATUS
/* Results are written only with AUGURY_OK. AUGURY_UNSUPPORTED says that only CPython could tell what the values give,
 * and AUGURY_OVERFLOW_ERROR also that an int has not fitted its type. */
typedef enum augury_status {{
{members}
}} augury_status;

static inline const char *augury_status_name(augury_status status) {{
    switch (status) {{
{cases}
    }}
    return "";
}}
#endif
"""
