// The time is in main.main > main.work > main.stir > main.mix, of which the last two are inlined.
package main

import "time"

func mix(value uint) uint {
	return (value^value>>7)*2654435761 + 1
}

func stir(value uint) uint {
	return mix(mix(mix(mix(value))))
}

//go:noinline
func work(value uint) uint {
	for i := 0; i < 1000000; i++ {
		value = stir(value)
	}
	return value
}

func main() {
	value := uint(1)
	for start := time.Now(); time.Since(start) < 200*time.Millisecond; {
		value = work(value)
	}
	println(value)
}
