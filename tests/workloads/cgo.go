// Grows and moves goroutine stacks while it calls C's malloc.
package main

/*
#include <stdlib.h>
void* volatile kept;
__attribute__((noinline)) void keep_from_go(void) { kept = malloc(1000); }
*/
import "C"

import "fmt"

func descend(depth int) int {
	if depth == 0 {
		C.keep_from_go()
		return 0
	}
	C.free(C.malloc(64))
	return depth + descend(depth-1)
}

func main() {
	sums := make(chan int)
	for i := 0; i < 8; i++ {
		go func() { sums <- descend(500) }()
	}
	for i := 0; i < 8; i++ {
		fmt.Println(<-sums)
	}
}
