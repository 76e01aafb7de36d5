#!/usr/bin/python3
"""Prints userspace/python/layouts.inc from the headers of the interpreters named on the command line.

Give one or more builds of each version from 3.7 on. Builds of one version must agree.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

# From 3.13 an interpreter publishes its offsets, so what is recorded is where it publishes each.
PROGRAM = r"""
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#define V PY_MINOR_VERSION
#if V == 7
#include <internal/pystate.h>
#else
#include <internal/pycore_pystate.h>
#endif
#if V >= 9
#include <internal/pycore_interp.h>
#endif
#if V >= 11
#include <internal/pycore_frame.h>
#endif
#if V >= 14
#include <internal/pycore_debug_offsets.h>
#include <internal/pycore_interpframe_structs.h>
#endif
#define SIZE(name, type) printf(#name " %zu\n", sizeof(type));
#define AT(name, type, field) printf(#name " %zu\n", offsetof(type, field));
#define PUBLISHED(name, field) AT(name, _Py_DebugOffsets, field)

// Mostly what a census reads. No version publishes these.
#define HEAP(name, type, field) printf("heap." #name " %zu\n", offsetof(type, field));
static void print_heap_layout(void) {
  HEAP(type_shared_keys, PyHeapTypeObject, ht_cached_keys)
  HEAP(tuple_items, PyTupleObject, ob_item)
  HEAP(function_code, PyFunctionObject, func_code)
  HEAP(function_defaults, PyFunctionObject, func_defaults)
  HEAP(function_keyword_defaults, PyFunctionObject, func_kwdefaults)
  HEAP(function_closure, PyFunctionObject, func_closure)
  HEAP(code_names, PyCodeObject, co_names)
#if V >= 11
  HEAP(code_variables, PyCodeObject, co_localsplusnames)
  HEAP(code_prologue, PyCodeObject, _co_firsttraceable)
  HEAP(frame_slots, _PyInterpreterFrame, localsplus)
  HEAP(generator_frame, PyGenObject, gi_iframe)
  HEAP(generator_state, PyGenObject, gi_frame_state)
#else
  HEAP(code_variables, PyCodeObject, co_varnames)
  HEAP(code_cells, PyCodeObject, co_cellvars)
  HEAP(code_free_variables, PyCodeObject, co_freevars)
  HEAP(frame_slots, PyFrameObject, f_localsplus)
  HEAP(frame_generator, PyFrameObject, f_gen)
  HEAP(frame_stack, PyFrameObject, f_valuestack)
#endif
#if V >= 14
  HEAP(frame_top, _PyInterpreterFrame, stackpointer)
#elif V >= 11
  HEAP(frame_top, _PyInterpreterFrame, stacktop)
#elif V == 10
  HEAP(frame_top, PyFrameObject, f_stackdepth)
#else
  HEAP(frame_top, PyFrameObject, f_stacktop)
#endif
}

int main(void) {
  printf("minor %d\n", V);
  if (V >= 8) print_heap_layout();
#if V >= 13
  PUBLISHED(runtime_finalizing, runtime_state.finalizing)
  PUBLISHED(runtime_interpreters, runtime_state.interpreters_head)
  PUBLISHED(interpreter_next, interpreter_state.next)
  PUBLISHED(interpreter_threads, interpreter_state.threads_head)
  PUBLISHED(thread_next, thread_state.next)
  PUBLISHED(thread_id, thread_state.thread_id)
  PUBLISHED(thread_status, thread_state.status)
  PUBLISHED(thread_frame, thread_state.current_frame)
  PUBLISHED(frame_previous, interpreter_frame.previous)
  PUBLISHED(frame_code, interpreter_frame.executable)
  PUBLISHED(frame_position, interpreter_frame.instr_ptr)
  PUBLISHED(frame_entry, interpreter_frame.owner)
#if V >= 14
  PUBLISHED(frame_copy, interpreter_frame.tlbc_index)
  PUBLISHED(code_copies, code_object.co_tlbc)
#endif
  PUBLISHED(code_name, code_object.name)
  PUBLISHED(code_qualified_name, code_object.qualname)
  PUBLISHED(code_file, code_object.filename)
  PUBLISHED(code_lines, code_object.linetable)
  PUBLISHED(code_first_line, code_object.firstlineno)
  PUBLISHED(code_instructions, code_object.co_code_adaptive)
  PUBLISHED(object_length, unicode_object.length)
  PUBLISHED(text_state, unicode_object.state)
  PUBLISHED(text_data, unicode_object.asciiobject_size)
  PUBLISHED(bytes_data, bytes_object.ob_sval)
#else
#if V >= 9
  AT(runtime_finalizing, _PyRuntimeState, _finalizing)
#else
  AT(runtime_finalizing, _PyRuntimeState, finalizing)
#endif
  AT(runtime_interpreters, _PyRuntimeState, interpreters.head)
  AT(interpreter_next, PyInterpreterState, next)
  AT(thread_next, PyThreadState, next)
  AT(thread_id, PyThreadState, thread_id)
  AT(code_name, PyCodeObject, co_name)
  AT(code_file, PyCodeObject, co_filename)
  AT(code_first_line, PyCodeObject, co_firstlineno)
  AT(object_length, PyASCIIObject, length)
  AT(text_state, PyASCIIObject, state)
  SIZE(text_data, PyASCIIObject)
  AT(bytes_data, PyBytesObject, ob_sval)
#if V >= 10
  AT(code_lines, PyCodeObject, co_linetable)
#else
  AT(code_lines, PyCodeObject, co_lnotab)
#endif
#if V >= 11
  AT(interpreter_threads, PyInterpreterState, threads.head)
  AT(thread_frame, PyThreadState, cframe)
  AT(cframe_frame, _PyCFrame, current_frame)
  AT(cframe_previous, _PyCFrame, previous)
  AT(frame_previous, _PyInterpreterFrame, previous)
  AT(frame_code, _PyInterpreterFrame, f_code)
  AT(frame_position, _PyInterpreterFrame, prev_instr)
  AT(code_qualified_name, PyCodeObject, co_qualname)
  AT(code_instructions, PyCodeObject, co_code_adaptive)
#if V == 11
  AT(frame_entry, _PyInterpreterFrame, is_entry)
#else
  AT(frame_entry, _PyInterpreterFrame, owner)
#endif
#else
  AT(runtime_gil_holder, _PyRuntimeState, gilstate.tstate_current)
  AT(interpreter_threads, PyInterpreterState, tstate_head)
  AT(thread_frame, PyThreadState, frame)
  AT(frame_previous, PyFrameObject, f_back)
  AT(frame_code, PyFrameObject, f_code)
  AT(frame_position, PyFrameObject, f_lasti)
  AT(code_qualified_name, PyCodeObject, co_name)
#endif
#endif
}
"""


def output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def layout_of(python: str) -> dict[str, int]:
    headers = output(python, "-c", "import sysconfig; print(sysconfig.get_path('include'))").strip()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "offsets.c").write_text(PROGRAM)
        output("cc", "-w", f"-I{headers}", f"-I{headers}/internal", f"{folder}/offsets.c", "-o", f"{folder}/offsets")
        return {name: int(value) for name, value in map(str.split, output(f"{folder}/offsets").splitlines())}


def main() -> None:
    layouts: dict[int, dict[str, int]] = {}
    for python in sys.argv[1:]:
        layout = layout_of(python)
        minor = layout.pop("minor")
        if layouts.setdefault(minor, layout) != layout:
            sys.exit(f"{python} differs from another build of 3.{minor}: {layout} against {layouts[minor]}")
    print("// Written by scripts/python-offsets.py from CPython's headers: minor version, field, offset.")
    for macro, of_heap in (("FIELD", False), ("HEAP_FIELD", True)):
        for minor, layout in sorted(layouts.items()):
            names = sorted(name for name in layout if name.startswith("heap.") == of_heap)
            if names:
                print(" ".join(f"{macro}({minor}, {name.removeprefix('heap.')}, {layout[name]})" for name in names))


main()
