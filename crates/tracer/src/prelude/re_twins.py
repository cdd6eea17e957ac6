"""Twins of what `re` does with each match of a pattern.

They find all matches first. Nothing can tell, since a string cannot change.
"""

# ruff: noqa: F821

import functools
import re
import sys


def _all_matches(pattern, string, flags):
    return list(re.finditer(pattern, string, flags))


def _all_matches_within(pattern, string, pos, endpos):
    return list(re.Pattern.finditer(pattern, string, pos, endpos))


@Twin("re.finditer", lazy=True, always=True)
def finditer_twin(pattern, string, flags=0):
    return iter(_all_matches(pattern, string, flags)) if type(string) is str else _real_finditer(pattern, string, flags)


@Twin("re.Pattern.finditer", lazy=True, always=True)
def pattern_finditer_twin(self, /, string, pos=0, endpos=sys.maxsize):
    if type(string) is not str:
        return _real_pattern_finditer(self, string, pos, endpos)
    return iter(_all_matches_within(self, string, pos, endpos))


# Python 3.13 warns of a count or flags that are given by position.
@Twin("re.sub", used_for={1: ["function"]})
def sub_twin(pattern, repl, string, *, count=0, flags=0):
    matches = None
    if type(string) is str and type(count) is int and count == 0:
        try:
            matches = _all_matches(pattern, string, flags)
        except Exception:
            pass
    if matches is None:
        return _real_sub(pattern, repl, string, count=count, flags=flags)
    try:
        return _replace_each(matches, repl, string)
    except StopIteration:
        raise
    except BaseException as error:
        _real_sub("", functools.partial(next, _raising(error)), "")


@Twin("re.Pattern.sub", used_for={1: ["function"]})
def pattern_sub_twin(self, /, repl, string, count=0):
    if type(self) is re.Pattern and type(string) is str and type(count) is int and count == 0:
        return _replace_each(_all_matches_within(self, string, 0, len(string)), repl, string)
    return _real_pattern_sub(self, repl, string, count)


def _replace_each(matches, function, string):
    # An error in joining names the index of a piece, so these are the pieces that `re` has.
    pieces = []
    done = 0
    for match in matches:
        start = match.start()
        if done < start:
            pieces.append(string[done:start])
        piece = function(match)
        if piece is not None:
            pieces.append(piece)
        done = match.end()
    if done < len(string):
        pieces.append(string[done:])
    return "".join(pieces)


_real_finditer = functools.partial(re.finditer)
_real_pattern_finditer = functools.partial(re.Pattern.finditer)
_real_sub = functools.partial(re.sub)
_real_pattern_sub = functools.partial(re.Pattern.sub)
