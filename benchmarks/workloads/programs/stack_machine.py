"""Compiles a small language to instructions, and runs them. Tokens, a parser, and one long dispatch loop."""

import re

SOURCE = """
n = 2; longest = 0;
while n < 2500 {
    x = n; steps = 0;
    while 1 < x {
        if x % 2 { x = 3 * x + 1; } else { x = x / 2; }
        steps = steps + 1;
    }
    if longest < steps { longest = steps; print n; }
    n = n + 1;
}
print longest;
"""

PUSH, LOAD, STORE, ADD, SUBTRACT, MULTIPLY, DIVIDE, REMAINDER, LESS, JUMP, UNLESS, PRINT = range(12)
LEVELS = [{"<": LESS}, {"+": ADD, "-": SUBTRACT}, {"*": MULTIPLY, "/": DIVIDE, "%": REMAINDER}]


class Compiler:
    def __init__(self, text):
        self.tokens, self.code = re.findall(r"\w+|\S", text)[::-1], []

    def accept(self, token):
        return bool(self.tokens) and self.tokens[-1] == token and self.tokens.pop()

    def emit(self, operation, operand=None):
        self.code.append((operation, operand))
        return len(self.code) - 1

    def land(self, jump):
        self.code[jump] = self.code[jump][0], len(self.code)

    def expression(self, level=0):
        if level == len(LEVELS):
            token = self.tokens.pop()
            return self.emit(PUSH, int(token)) if token.isdigit() else self.emit(LOAD, token)
        self.expression(level + 1)
        while self.tokens[-1] in LEVELS[level]:
            operation = LEVELS[level][self.tokens.pop()]
            self.expression(level + 1)
            self.emit(operation)

    def block(self):
        self.accept("{")
        while self.tokens and not self.accept("}"):
            self.statement()

    def statement(self):
        start, word = len(self.code), self.tokens.pop()
        if word in ("while", "if"):
            self.expression()
            skip = self.emit(UNLESS)
            self.block()
            if word == "while":
                self.emit(JUMP, start)
            elif self.accept("else"):
                first, skip = skip, self.emit(JUMP)
                self.land(first)
                self.block()
            self.land(skip)
        else:
            self.accept("=")
            self.expression()
            self.emit(PRINT) if word == "print" else self.emit(STORE, word)
            self.accept(";")


class Machine:
    def __init__(self, code):
        self.code, self.stack, self.variables, self.output = code, [], {}, []

    def run(self):
        position, stack = 0, self.stack
        while position < len(self.code):
            operation, operand = self.code[position]
            position += 1
            if operation == PUSH:
                stack.append(operand)
            elif operation == LOAD:
                stack.append(self.variables[operand])
            elif operation == STORE:
                self.variables[operand] = stack.pop()
            elif operation == JUMP:
                position = operand
            elif operation == UNLESS:
                if not stack.pop():
                    position = operand
            elif operation == PRINT:
                self.output.append(stack.pop())
            else:
                right = stack.pop()
                stack.append(self.calculate(operation, stack.pop(), right))
        return self.output

    @staticmethod
    def calculate(operation, left, right):
        if operation == ADD:
            return left + right
        if operation == SUBTRACT:
            return left - right
        if operation == MULTIPLY:
            return left * right
        if operation == DIVIDE:
            return left // right
        return left % right if operation == REMAINDER else int(left < right)


compiler = Compiler(SOURCE)
compiler.block()
for _ in range(3):
    print(Machine(compiler.code).run()[-3:])
