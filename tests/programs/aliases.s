# Functions with several names, the best of which starts with "best", and code that has none.
	.text
	.macro name binding, symbol, size=4
	.\binding \symbol
	.type \symbol, @function
	.size \symbol, \size
\symbol:
	.endm
	.macro body
	.fill 16, 1, 0x90
	.endm

	name globl, __GI_a
	name globl, __a
	name weak, best_of_underscores
	body

	name weak, b
	name globl, best_of_bindings
	body

	name local, c
	name weak, best_exported
	body

	name globl, best_large_file64
	name weak, best_large_file
	body

	name local, d, 0
	name local, best_sized
	body

	name globl, e_old
	.symver e_old, e@OLD, remove
	name weak, best_version
	body

	name globl, best_order_b
	name globl, best_order_a
	body

	.section .note.GNU-stack, "", @progbits
