# amd64 functions whose rules compilers seldom write, or that lack them. They are never run.

	.macro function name
	.p2align 5
	.type \name, @function
\name:
	.endm

	.macro end name
	.size \name, . - \name
	.endm

	.text
	.globl _start
	function _start
	.cfi_startproc
	.cfi_undefined rip
	hlt
	.cfi_endproc
	end _start

	function without_rules
	ret
	end without_rules

	function ruled_in_part
	.cfi_startproc
	xor %eax, %eax
	.cfi_endproc
	ret
	end ruled_in_part

	function padded_within
	.cfi_startproc
	ret
	.cfi_endproc
	.p2align 5
	.cfi_startproc
	ret
	.cfi_endproc
	end padded_within

# Addresses and offsets of every width.
	function wide
	.cfi_startproc
	.irp size, 100, 200, 40000, 70000
	.skip \size, 0x50
	.cfi_def_cfa_offset 8 * \size
	.cfi_offset rbp, -8 * \size
	.endr
	ret
	.cfi_endproc
	end wide

# More rows than an entry of SFrame 3 can count.
	function many_rows
	.cfi_startproc
	.rept 33000
	push %rax
	.cfi_adjust_cfa_offset 8
	pop %rax
	.cfi_adjust_cfa_offset -8
	.endr
	ret
	.cfi_endproc
	end many_rows

# Each odd rule lies between two plain ones.
	.macro odd name, directive:vararg
	function \name
	.cfi_startproc
	push %rax
	.cfi_remember_state
	\directive
	.skip 40, 0x50
	.cfi_restore_state
	ret
	.cfi_endproc
	end \name
	.endm

	odd cfa_in_r10, .cfi_def_cfa r10, 0
	odd cfa_below_sp, .cfi_def_cfa rsp, -16
	odd cfa_loaded, .cfi_escape 0x0f, 3, 0x76, 0x78, 0x06		# [rbp-8]
	odd cfa_computed, .cfi_escape 0x0f, 5, 0x77, 8, 0x09, 0xf0, 0x1a	# (rsp+8) & -16
	odd cfa_in_xmm0, .cfi_def_cfa 17, 0
	odd return_in_rdi, .cfi_register rip, rdi
	odd return_elsewhere, .cfi_offset rip, -24
	odd fp_at_cfa, .cfi_offset rbp, 0
	odd fp_above_cfa, .cfi_offset rbp, 16
	odd fp_from_cfa, .cfi_val_offset rbp, -16
	odd fp_lost, .cfi_undefined rbp
	odd sp_in_r8, .cfi_register rsp, r8
	odd rbx_in_r9, .cfi_register rbx, r9
# A linker's rule for a PLT, here starting and ending in the middle of a stub.
	odd stubs, .cfi_escape 0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22

	function signal_return
	.cfi_startproc
	.cfi_signal_frame
	syscall
	.cfi_endproc
	end signal_return

	.section .note.GNU-stack, "", @progbits
