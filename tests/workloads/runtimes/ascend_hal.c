// A stand-in for the Ascend driver.
#include "ascend.h"
#include "stand_in.h"

SITE int halMemAlloc(void** out, unsigned long long size, unsigned long long flags) { return acquire(out); }
SITE int halMemFree(void* block) { return status(); }
SITE int stand_in_status(void) { return status(); }
