// A Go executable that is linked dynamically, for os/user. It prints the microseconds of CPU time of each function.
package main

import (
	"fmt"
	"os"
	"os/user"
	"syscall"
)

func cpuMicroseconds() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return (usage.Utime.Nano() + usage.Stime.Nano()) / 1000
}

//go:noinline
func compute(name string, microseconds int64) (mixed uint64) {
	began := cpuMicroseconds()
	for cpuMicroseconds()-began < microseconds {
		for step := 0; step < 1000000; step++ {
			mixed = mixed*2862933555777941757 + 3
		}
	}
	fmt.Println(name, cpuMicroseconds()-began)
	return
}

//go:noinline
func first(done chan uint64) { done <- compute("main.first", 200000) }

//go:noinline
func second() uint64 { return compute("main.second", 200000) + 1 }

func main() {
	user.Current()
	done := make(chan uint64)
	go first(done)
	<-done
	second()
	os.Exit(3)
}
