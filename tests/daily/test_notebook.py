"""A session in a real Jupyter kernel."""

import os
import sys
from pathlib import Path

import pytest
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpec

import augury

PATIENCE = 120


class OwnKernel(KernelManager):
    """This interpreter, whatever kernels are installed."""

    kernel_spec = KernelSpec(argv=[sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs a cell, and gives what it shows by type. It is interrupted as soon as it prints "running"."""
    folder = tmp_path_factory.mktemp("kernel")
    manager = OwnKernel(transport="ipc", ip=str(folder / "s"), connection_file=str(folder / "connection.json"))
    path = os.pathsep.join([str(Path(augury.__file__).parents[1]), *sys.path])
    manager.start_kernel(env=os.environ | {"PYTHONPATH": path, "HOME": str(folder), "IPYTHONDIR": str(folder)})
    client = manager.client()

    def run(cell):
        shown = {}

        def receive(message):
            content = message["content"]
            shown.update(content.get("data", {}))
            if "ename" in content:
                shown.update(error=content["ename"], traceback="\n".join(content["traceback"]))
            if "running" in content.get("text", ""):
                manager.interrupt_kernel()

        client.execute_interactive(cell, output_hook=receive, timeout=PATIENCE, stop_on_error=False)
        return shown

    try:
        client.start_channels()
        client.wait_for_ready(PATIENCE)
        assert not run("%colors nocolor\nimport augury, threading")
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_redefined_functions_and_changed_globals_are_seen(run):
    run("RATE = 2\ndef fee(x):\n    return x + 1")
    run("@augury.jit(eager=True)\ndef price(x):\n    return fee(x) * RATE")
    native = "before = price.stats().native\nprice.map([10] * 3000)[::2999], price.stats().native > before"
    assert run(native) == {"text/plain": "([22, 22], True)"}
    run("RATE = 3")
    assert run(native) == {"text/plain": "([33, 33], True)"}
    run("def fee(x):\n    return x - 0.5")
    assert run(native) == {"text/plain": "([28.5, 28.5], True)"}
    run("@augury.jit(eager=True)\ndef price(x):\n    return -x")
    assert run(native) == {"text/plain": "([-10, -10], True)"}


def test_a_pipeline_sees_them_too(run):
    run("STEP = 1\nrows = augury.from_items(range(5000)).map(lambda n: n + STEP)")
    last = "rows.collect()[-1], rows.last_run.native > 0"
    assert run(last) == {"text/plain": "(5000, True)"}
    assert run(f"STEP = 2\n{last}") == {"text/plain": "(5001, True)"}


@pytest.mark.parametrize(
    "call", ["fast(-1)", "fast.map([5] * 5000 + [-1] * 5000)", "augury.from_items([5] * 5000 + [-1]).map(spin).count()"]
)
def test_an_endless_loop_can_be_interrupted(run, call):
    run("def spin(n):\n    while n:\n        n = n - 1 if n > 0 else -3 - n\n    return n")
    run("fast = augury.jit(spin, eager=True)\nfast(5), fast(5)")
    shown = run(f"threading.Timer(0.5, lambda: print('running', flush=True)).start()\n{call}")
    assert shown["error"] == "KeyboardInterrupt"
    assert run("fast(5), fast.stats().native > 1") == {"text/plain": "(0, True)"}


def test_explain_is_a_table_with_the_source_of_the_cell(run):
    run("import zlib\n@augury.jit(eager=True)\ndef tag(text):\n    return zlib.adler32(text + b'<b>')")
    shown = run("tag(b'a'), tag(b'b')\ntag.explain()")
    page = shown["text/html"]
    assert "<table>" in page and "zlib.adler32(text + b&#x27;&lt;b&gt;&#x27;)" in page and "what to change" in page
    assert "return zlib.adler32(text + b'<b>')" in shown["text/plain"]


def test_a_traceback_shows_the_line_of_the_cell(run):
    run("@augury.jit(eager=True)\ndef inverse(x):\n    return 1 / x")
    shown = run("inverse(1), inverse(2), inverse(0)")
    assert shown["error"] == "ZeroDivisionError" and "-> 3     return 1 / x" in shown["traceback"]
