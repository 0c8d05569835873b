// Recovers from a nil pointer, and then, if asked, faults in C.
package main

// static void fault(void) { *(volatile int *)0x40 = 1; }
import "C"
import "os"

func survive(pointer *int) {
	defer func() {
		if recover() != nil {
			os.Stdout.WriteString("null\n")
		}
	}()
	*pointer = 1
}

func main() {
	survive(nil)
	if os.Args[1] == "crash" {
		C.fault()
	}
}
