"""Writes random loops over ctypes and NumPy's records, with calls of C functions, as `kernels` does."""

import textwrap

from fuzz import kernels

CLASSES = {"f8": "c_double", "f4": "c_float", "i8": "c_int64", "i4": "c_int32", "i2": "c_int16", "u1": "c_uint8"}
CLASSES |= {"u4": "c_uint32", "u8": "c_uint64", "?": "c_bool"}

PREAMBLE = """\
import ctypes
import numpy as np
from ctypes import addressof, byref, cast, sizeof
def declared(library, name, result, *parameters):
    function = ctypes.CDLL(library)[name]
    function.restype, function.argtypes = result, parameters
    return function
fmax = declared('libm.so.6', 'fmax', ctypes.c_double, ctypes.c_double, ctypes.c_double)
fmaxf = declared('libm.so.6', 'fmaxf', ctypes.c_float, ctypes.c_float, ctypes.c_float)
labs = declared(None, 'labs', ctypes.c_int16, ctypes.c_int32)
memset = declared(None, 'memset', None, ctypes.c_void_p, ctypes.c_int, ctypes.c_size_t)
Item = ctypes.{classes[0]}
Pointer = ctypes.POINTER(Item)
class Cell(ctypes.Structure):
    _fields_ = [('u', ctypes.{classes[1]}), ('v', ctypes.{classes[2]}), ('pair', ctypes.{classes[3]} * 2)]
def made(n, a, u, v):
    cells = (Cell * n)(*zip(u.tolist(), v.tolist()))
    records = np.zeros(n, [('u', u.dtype), ('v', v.dtype)])
    records['u'], records['v'] = u, v
    return (Item * n)(*a.tolist()), cells, records{view}
"""

RULES = {
    "@": "$place ; $place ; $place ; $place ; i ; len(cells)",
    "place": """a[$index] ; p[i] ; cells[$index].$field ; cells[i].$field ; cells[i].pair[$half] ; cell.$field
        ; records[$index]['$field'] ; records['$field'][$index] ; records[i]['$field'] ; record['$field']""",
    "field": "u ; v",
    "half": "0 ; 1 ; -1 ; i % 2",
    "index": "i ; i ; i ; i ; i - 1 ; i + 1 ; n - 1 - i ; 0 ; k",
    "own": """fmax($number, $number) ; labs($number) ; labs(i - k) ; float($number) ; int($number) ; s ; t
        ; ($number if $test else $number) ; records['$field'][:i].sum() ; p.contents.value ; fmaxf($number, $number)""",
    "simple": """$place = $number ; $place = $number ; $place += $number ; $place = $place ; s += $number ; t = $number
        ; cell = cells[$index] ; record = records[$index] ; t = cell ; t = record ; note(i)
        ; memset(byref(a, i * sizeof(Item)), 1, 1) ; memset(byref(cells[i]), 0, 1)""",
    "head": """for i in range(n): ; for i in range(n): ; for i in range(n - 1, -1, -1):
        ; for i, cell in enumerate(cells): ; for i, record in enumerate(records):
        ; for i, (t, cell, record) in enumerate(zip(a, reversed(cells), records)):""",
}


def generate(seed):
    return Writer(seed).program()


class Writer(kernels.Writer):
    def __init__(self, seed):
        super().__init__(seed)
        rules = kernels.RULES | kernels.IN_LOOPS | RULES
        rules["number"] += " ; $own ; @"
        self.rules = {symbol: [rule.strip() for rule in text.split(" ; ")] for symbol, text in rules.items()}
        self.dtypes = [self.random.choice(["f8", "i8", *CLASSES]) for _ in range(4)]

    def program(self):
        body = "\n".join(self.expand("statement", 2) for _ in range(self.random.choice([1, 1, 2, 2, 3])))
        lines = [
            "s, t, cell, record, p = 0, 0.0, cells[0], records[0], cast(addressof(a), Pointer)",
            self.expand("head", 0),
            textwrap.indent(body, "    "),
            "return s, t",
        ]
        view = self.random.choice(["", "", ".view(np.recarray)"])
        preamble = PREAMBLE.format(classes=[CLASSES[dtype] for dtype in self.dtypes], view=view)
        function = textwrap.indent("\n".join(lines), "    ")
        cases = ",\n".join(self.case(number) for number in range(kernels.CASES))
        return f"{preamble}def f(a, cells, records, n, k, x):\n{function}\nCASES = [{cases}]"

    def case(self, number):
        n = self.random.choice(kernels.LENGTHS[1:])
        arrays = ", ".join(self.array(dtype, n, n if number > 2 else 0) for dtype in self.dtypes[:3])
        return f"(*made({n}, {arrays}), {n}, {self.random.choice([0, 1, 2, -1])}, 0.25)"
