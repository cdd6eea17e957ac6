/* The main function of a built program. It starts CPython, which runs `startup.py` from the payload.
 *
 * The build supplies three files: `payload`, and two with a path each. `interpreter` is the Python whose libraries
 * the program uses, or is empty if it has its own beside it. `landmark` is a file of those libraries.
 */

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

#define INCLUDE(name) \
    __asm__(".section .rodata\n" #name ": .incbin \"" #name "\"\n" #name "_end: .byte 0\n.previous"); \
    extern const char name[] __attribute__((visibility("hidden"))), name##_end[] __attribute__((visibility("hidden")))

INCLUDE(payload);
INCLUDE(interpreter);
INCLUDE(landmark);

static const char START[] =
    "(lambda code, manifest: exec(code, {'__name__': 'augury.startup', 'manifest': manifest}))"
    "(*__import__('marshal').loads(__import__('sys')._augury_payload))";

static void check(PyStatus status) {
    if (PyStatus_Exception(status)) {
        Py_ExitStatusException(status);
    }
}

int main(int argc, char **argv) {
    char own[PATH_MAX + 1] = {0}, folder[PATH_MAX + 1];
    if (readlink("/proc/self/exe", own, PATH_MAX) < 0 && !(argc > 0 && realpath(argv[0], own))) {
        perror("cannot find this executable");
        return 1;
    }
    strcpy(folder, own);
    *strrchr(folder, '/') = 0;

    int is_standalone = !*interpreter;
    if (!is_standalone && access(landmark, F_OK) != 0) {
        fprintf(stderr, "%s needs the Python that it was built with, and %s is missing.\n"
                        "Install that Python, or build the program with --standalone.\n", own, landmark);
        return 1;
    }

    PyPreConfig first;
    PyPreConfig_InitPythonConfig(&first);
    first.parse_argv = 0;
    check(Py_PreInitialize(&first));

    PyConfig config;
    PyConfig_InitPythonConfig(&config);
    config.parse_argv = 0;
    check(PyConfig_SetBytesArgv(&config, argc, argv));
    check(PyConfig_SetBytesString(&config, &config.run_command, START));
    check(PyConfig_SetBytesString(&config, &config.executable, is_standalone ? own : interpreter));
    if (is_standalone) {
        config.user_site_directory = 0;
        check(PyConfig_SetBytesString(&config, &config.home, *folder ? folder : "/"));
        check(PyConfig_SetBytesString(&config, &config.platlibdir, "lib"));
        check(PyConfig_SetBytesString(&config, &config.pythonpath_env, ""));
    }
    check(Py_InitializeFromConfig(&config));
    PyConfig_Clear(&config);

    PyObject *view = PyMemoryView_FromMemory((char *)payload, payload_end - payload, PyBUF_READ);
    PyObject *place = PyUnicode_DecodeFSDefault(own);
    /* A Python that was built for an old C library has no `os.memfd_create`. The flag is MFD_CLOEXEC. */
    long descriptor = syscall(SYS_memfd_create, "augury", 1);
    PyObject *file = descriptor < 0 ? PyErr_SetFromErrno(PyExc_OSError) : PyLong_FromLong(descriptor);
    if (!view || !place || !file || PySys_SetObject("_augury_payload", view) ||
        PySys_SetObject("_augury_executable", place) || PySys_SetObject("_augury_memory_file", file)) {
        PyErr_Print();
        return 1;
    }
    return Py_RunMain();
}
