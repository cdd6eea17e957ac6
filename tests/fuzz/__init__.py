"""Random Python programs, compared between CPython and Augury. Run `python -m fuzz --help` in the tests folder.

`generate` writes a program from grammar.txt, `trial` judges it in a child process that `campaign` looks after, and
`shrink` makes a failing one small.
"""
