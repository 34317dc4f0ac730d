// A Go program for probe_functions_test.c. It is never run.
package main

type cart struct{ items int }

//go:noinline
func (c *cart) total(price int) int { return price * 3 }

func main() { println((&cart{2}).total(3)) }
