// Keeps blocks of many sizes through inlined, generic and deep calls, and writes its own heap profile.
package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
)

var kept []any

func inlined(size int) []byte { return make([]byte, size) }

func generic[T any](count int) []T { return make([]T, count) }

//go:noinline
func descend(depth int) []byte {
	if depth == 0 {
		return inlined(9000)
	}
	return descend(depth - 1)
}

//go:noinline
func fill(round int) {
	blocks := []any{inlined(100 + round%5000), generic[int](2000), descend(round % 5), map[int]int{round: 1}}
	if round%3 == 0 {
		kept = append(kept, blocks)
	}
}

func main() {
	for round := 0; round < 9000; round++ {
		fill(round)
	}
	// The profile changes only at a collection.
	debug.SetGCPercent(-1)
	runtime.GC()
	file, _ := os.Create(os.Args[1])
	pprof.WriteHeapProfile(file)
	fmt.Println("ready")
	fmt.Scanln()
}
