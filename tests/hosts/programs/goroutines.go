// Goroutines start on stacks of a few KiB, and Go preempts them with SIGURG. This is both a program and a library.
package main

import "C"
import "fmt"

func fibonacci(n int) int {
	if n < 2 {
		return n
	}
	return fibonacci(n-1) + fibonacci(n-2)
}

//export Work
func Work() {
	results, sum := make(chan int), 0
	for i := 0; i < 200; i++ {
		go func(n int) { results <- fibonacci(n) }(24 + i%4)
	}
	for i := 0; i < 200; i++ {
		sum += <-results
	}
	fmt.Println(sum)
}

func main() { Work() }
