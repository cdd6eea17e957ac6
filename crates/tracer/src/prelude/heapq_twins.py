"""`heapq.nlargest` and `heapq.nsmallest` are written in Python, so each is its own twin."""

# ruff: noqa: F821

from heapq import nlargest, nsmallest

if public_name(nlargest) == "heapq.nlargest":
    Twin("heapq.nlargest", 1)(nlargest)
if public_name(nsmallest) == "heapq.nsmallest":
    Twin("heapq.nsmallest", 1)(nsmallest)
