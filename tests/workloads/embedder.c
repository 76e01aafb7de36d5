// `embedder LIBPYTHON CODE` runs Python code in a program that is not called python.
#include <dlfcn.h>

#include "workload.h"

int main(int argc, char** argv) {
  require(argc == 3);
  void* library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
  require(library != NULL);
  ((void (*)(void))dlsym(library, "Py_Initialize"))();
  return ((int (*)(const char*))dlsym(library, "PyRun_SimpleString"))(argv[2]);
}
