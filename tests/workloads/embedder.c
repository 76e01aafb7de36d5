// `embedder LIBPYTHON CODE [finalise|outlive]` runs Python code in a program that is not called python.
#include <dlfcn.h>
#include <string.h>

#include "workload.h"

SITE void after_python(void) { keep(malloc(654321)); }

int main(int argc, char** argv) {
  require(argc >= 3);
  void* library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
  require(library != NULL);
  ((void (*)(void))dlsym(library, "Py_Initialize"))();
  const int status = ((int (*)(const char*))dlsym(library, "PyRun_SimpleString"))(argv[2]);
  if (argc > 3) ((void (*)(void))dlsym(library, "Py_Finalize"))();
  if (argc > 3 && strcmp(argv[3], "outlive") == 0) {
    step("finalised");
    after_python();
  }
  return status;
}
