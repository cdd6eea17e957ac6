"""The settings of the process: defaults, then the AUGURY_* variables, then `configure`."""

import os
import sys

from augury import _native

MOST_THREADS = 4096

_SWITCHES = dict.fromkeys(["1", "true", "yes", "on"], True) | dict.fromkeys(["0", "false", "no", "off"], False)


class Settings:
    """`cache` is the folder for compiled code, or None. This is no named tuple, since those are slow to import."""

    def __init__(self, threads: int, cache: str | None, verify: bool, enabled: bool) -> None:
        self.threads, self.cache, self.verify, self.enabled = threads, cache, verify, enabled


def configure(
    *,
    threads: int | None = None,
    cache: bool | str | os.PathLike[str] | None = None,
    verify: bool | None = None,
    enabled: bool | None = None,
) -> None:
    """Changes the settings that are given, or none of them if one is wrong.

    threads: how many threads `map` and pipelines use. By default, one for each CPU that the process may use.
    cache: the folder for compiled code, True for the user's cache folder, or False for none.
    verify: whether a sample of effect-free calls is run again in CPython and compared.
    enabled: with False, everything runs in CPython.
    """
    global _current
    settings = Settings(
        _current.threads if threads is None else _thread_count("threads", threads),
        _current.cache if cache is None else _cache_folder(cache),
        _current.verify if verify is None else _switch("verify", verify),
        _current.enabled if enabled is None else _switch("enabled", enabled),
    )
    _native.set_options(settings.threads, settings.enabled, settings.verify)
    _native.set_cache(settings.cache)
    _current = settings


def current() -> Settings:
    """The settings in force."""
    return _current


def _thread_count(name: str, value: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an int, not {value!r}")
    if not 1 <= value <= MOST_THREADS:
        raise ValueError(f"{name} must be from 1 to {MOST_THREADS}, not {value}")
    return int(value)


def _cache_folder(value: object) -> str | None:
    if isinstance(value, int) and value in (False, True):
        bases = filter(os.path.isabs, [os.environ.get("XDG_CACHE_HOME", ""), os.path.expanduser("~/.cache")])
        return next((os.path.join(base, "augury") for base in bases), None) if value else None
    if not isinstance(value, (str, os.PathLike)):
        raise TypeError(f"cache must be a folder, True or False, not {value!r}")
    if not os.fspath(value):
        raise ValueError("cache is an empty path: give a folder, or False for no cache")
    return os.path.abspath(os.path.expanduser(os.fsdecode(value)))


def _switch(name: str, value: object) -> bool:
    if not isinstance(value, int) or value not in (False, True):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _switch_variable(name: str, default: bool) -> bool:
    text = _variable(name)
    if text and text.lower() not in _SWITCHES:
        raise ValueError(f"{name} must be 1 or 0, not {text!r}")
    return _SWITCHES.get(text.lower(), default)


def _threads_variable(name: str) -> int:
    text = _variable(name)
    if not text:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not text.isdecimal():
        raise ValueError(f"{name} must be a number of threads, not {text!r}")
    return _thread_count(name, int(text))


def _from_environment() -> Settings:
    cache = _variable("AUGURY_CACHE") or "1"
    return Settings(
        _threads_variable("AUGURY_THREADS"),
        _cache_folder(_SWITCHES.get(cache.lower(), cache)),
        _switch_variable("AUGURY_VERIFY", False),
        _switch_variable("AUGURY_ENABLED", True),
    )


def _is_under_perf() -> bool:
    """By CPython's own switches, or by a variable that `perf` gives to the command that it starts."""
    return (
        "perf" in sys._xoptions or _variable("PYTHONPERFSUPPORT") not in ("", "0") or "PERF_BUILDID_DIR" in os.environ
    )


_native.set_perf(_switch_variable("AUGURY_PERF", _is_under_perf()))
_current = _from_environment()
configure()
