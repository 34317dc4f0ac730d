// Enters descend 200,200 times, on stacks that grow and move meanwhile.
package main

import (
	"fmt"
	"runtime"
)

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		runtime.Gosched()
		return 0
	}
	return descend(depth-1) + 1
}

func main() {
	results := make(chan int)
	for i := 0; i < 200; i++ {
		go func() { results <- descend(1000) }()
	}
	sum := 0
	for i := 0; i < 200; i++ {
		sum += <-results
	}
	runtime.GC()
	fmt.Println(sum)
}
