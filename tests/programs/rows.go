// Go names, with a method inlined into a function inlined into another.
package main

type row struct{ cell *int }

func (r row) store(value int) {
	*r.cell = value // @store
}

func fill(r row, value int) {
	r.store(value + 1) // @fill
}

// Named like a piece that gcc splits off a function.
//
//go:noinline
func part(r row, value int) int {
	fill(r, value) // @part
	return value
}

func main() {
	println(part(row{}, 3)) // @main
}
