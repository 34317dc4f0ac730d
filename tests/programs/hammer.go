// Keeps more goroutines busy than can run, so that some always stand where a signal has preempted them, until stdin ends.
package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"sync/atomic"
)

var faults atomic.Int64

// It has no frame and no check of the stack, so it can be preempted within its first bytes.
//
//go:noinline
func hotLeaf(value int64) int64 {
	return value*value + 1
}

//go:noinline
func hotSum(values []int64, depth int) int64 {
	if depth == 0 {
		return 0
	}
	return hotSum(values, depth-1) + hotLeaf(values[depth*4099%len(values)])
}

func work(values []int64) {
	for {
		for i := 0; i < len(values); i += 8 {
			if hotLeaf(values[i]) != 1 {
				faults.Add(1)
			}
		}
		if hotSum(values, 100) != 100 {
			faults.Add(1)
		}
	}
}

func main() {
	runtime.GOMAXPROCS(2)
	values := make([]int64, 1<<10)
	for i := 0; i < 8; i++ {
		go work(values)
	}
	fmt.Println(os.Getpid())
	io.ReadAll(os.Stdin)
	runtime.GC()
	fmt.Println(faults.Load(), "faults")
}
