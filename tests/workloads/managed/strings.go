// Leaks C strings from two Go functions, through one stub.
package main

// #include <stdlib.h>
import "C"

import "strings"

func sendName() { C.CString(strings.Repeat("a", 1000)) }

func sendBody() { C.CString(strings.Repeat("b", 3000)) }

func main() {
	for round := 0; round < 100; round++ {
		sendName()
		sendBody()
	}
}
