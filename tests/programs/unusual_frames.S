// An amd64 stack that only rare rules describe. rbp is of no help, and each frame hides its
// caller's in another way: in_a_register < by_expression < remembered < enormous < main.
#define FUNCTION(name) .type name, @function; name:
#define END(name) .size name, . - name

	.text
	.globl main
FUNCTION(main)
	.cfi_startproc
	push	%rbx
	.cfi_adjust_cfa_offset 8
	xor	%ebp, %ebp
	call	enormous
	ud2
	.cfi_endproc
END(main)

// The frame's base lies 8 GiB above a register.
FUNCTION(enormous)
	.cfi_startproc
	movabs	$-0x200000000, %rbx
	add	%rsp, %rbx
	.cfi_escape 0x0c, 3, 0x88, 0x80, 0x80, 0x80, 0x20 // def_cfa rbx, 0x200000008
	call	remembered
	ud2
	.cfi_endproc
END(enormous)

// Remembered state, around an epilogue that is never run.
FUNCTION(remembered)
	.cfi_startproc
	sub	$24, %rsp
	.cfi_adjust_cfa_offset 24
	jmp	1f
	.cfi_remember_state
	add	$24, %rsp
	.cfi_adjust_cfa_offset -24
	ret
	.cfi_restore_state
1:	call	by_expression
	ud2
	.cfi_endproc
END(remembered)

// The stack is realigned, and the caller's rbx is kept inverted.
FUNCTION(by_expression)
	.cfi_startproc
	mov	%rsp, %rax
	and	$-64, %rsp
	not	%rbx
	push	%rbx
	push	%rax
	.cfi_escape 0x0f, 5, 0x77, 0, 0x06, 0x23, 8	// cfa = [rsp] + 8
	.cfi_escape 0x16, 3, 4, 0x77, 8, 0x06, 0x20	// rbx = ~[rsp + 8]
	xor	%ebx, %ebx
	call	in_a_register
	ud2
	.cfi_endproc
END(by_expression)

FUNCTION(in_a_register)
	.cfi_startproc
	pop	%r9
	.cfi_def_cfa_offset 0
	.cfi_register rip, r9
	movq	$0, -8(%rsp)
	movl	$1, 0x45
	.cfi_endproc
END(in_a_register)

	.section .note.GNU-stack, "", @progbits
