/* The pool of stubs. Each puts its number in a scratch register and goes to `enter`. That takes the stub's shortcut, or
 * else saves every register that can hold an argument around a call of run_handler. No GPU function takes a
 * vector wider than 128 bits. */
#include "stubs.h"

    .text
    .globl stubs
    .hidden stubs
    .type stubs, %function
    .balign STUB_BYTES
stubs:
    .cfi_startproc
    .set number, 0
    .rept STUB_COUNT
#if defined(__x86_64__)
    endbr64
    mov $number, %r11d
    .byte 0xe9 /* a jump of fixed size, which spares the assembler a search for the shortest */
    .long enter - . - 4
    .byte 0xcc
#else
    hint #34 /* bti c */
    mov x17, #number
    b enter
    brk #0
#endif
    .set number, number + 1
    .endr

#if defined(__x86_64__)

#define VECTORS 64

enter:
    lea shortcuts(%rip), %r10
    mov (%r10, %r11, 8), %r10
    test %r10, %r10
    jz handle
    jmp *%r10
handle:
    sub $FRAME, %rsp
    .cfi_adjust_cfa_offset FRAME
    mov %rdi, 0(%rsp)
    mov %rsi, 8(%rsp)
    mov %rdx, 16(%rsp)
    mov %rcx, 24(%rsp)
    mov %r8, 32(%rsp)
    mov %r9, 40(%rsp)
    mov %rax, 48(%rsp) /* how many vectors a variadic call passes */
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups %xmm\n, VECTORS + 16 * \n(%rsp)
    .endr

    mov %r11, %rdi
    mov %rsp, %rsi
    mov FRAME(%rsp), %rdx
    call run_handler
    mov %rax, %r11

    mov 0(%rsp), %rdi
    mov 8(%rsp), %rsi
    mov 16(%rsp), %rdx
    mov 24(%rsp), %rcx
    mov 32(%rsp), %r8
    mov 40(%rsp), %r9
    mov 48(%rsp), %rax
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups VECTORS + 16 * \n(%rsp), %xmm\n
    .endr
    add $FRAME, %rsp
    .cfi_adjust_cfa_offset -FRAME
    test %r11, %r11
    jz answered
    jmp *%r11
answered:
    mov %rdi, %rax
    ret

#else

#define VECTORS 96

enter:
    adrp x16, shortcuts
    add x16, x16, :lo12:shortcuts
    ldr x16, [x16, x17, lsl #3]
    cbz x16, handle
    br x16
handle:
    stp x29, x30, [sp, #-FRAME]!
    .cfi_def_cfa_offset FRAME
    .cfi_offset x29, -FRAME
    .cfi_offset x30, -FRAME + 8
    mov x29, sp
    stp x0, x1, [sp, #INTEGERS]
    stp x2, x3, [sp, #INTEGERS + 16]
    stp x4, x5, [sp, #INTEGERS + 32]
    stp x6, x7, [sp, #INTEGERS + 48]
    str x8, [sp, #INTEGERS + 64] /* where a large result goes */
    stp q0, q1, [sp, #VECTORS]
    stp q2, q3, [sp, #VECTORS + 32]
    stp q4, q5, [sp, #VECTORS + 64]
    stp q6, q7, [sp, #VECTORS + 96]

    mov x0, x17
    add x1, sp, #INTEGERS
    mov x2, x30
    bl run_handler
    mov x17, x0

    ldp x0, x1, [sp, #INTEGERS]
    ldp x2, x3, [sp, #INTEGERS + 16]
    ldp x4, x5, [sp, #INTEGERS + 32]
    ldp x6, x7, [sp, #INTEGERS + 48]
    ldr x8, [sp, #INTEGERS + 64]
    ldp q0, q1, [sp, #VECTORS]
    ldp q2, q3, [sp, #VECTORS + 32]
    ldp q4, q5, [sp, #VECTORS + 64]
    ldp q6, q7, [sp, #VECTORS + 96]
    ldp x29, x30, [sp], #FRAME
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    cbz x17, answered
    br x17
answered:
    ret

#endif
    .cfi_endproc
    .size stubs, . - stubs

    .section .note.GNU-stack, "", %progbits
