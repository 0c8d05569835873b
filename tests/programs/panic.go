// Faults at the first instruction of a function that has no frame. Go makes that a panic.
package main

import "runtime/debug"

func load(cell *int) int {
	return *cell // @load
}

//go:noinline
func leaf(cell *int) int {
	return load(cell) // @leaf
}

func main() {
	debug.SetTraceback("crash")
	println(leaf(nil)) // @main
}
