# Functions that are awkward to patch. Each takes a number and returns one; the answers are in probe_plan_test.c.
# They need no relocation, so that the test can map the file as it is.
        .text
        .macro function name
        .globl \name
        .hidden \name
        .type \name, @function
\name:
        .endm
        .macro end name
        .size \name, . - \name
        .endm
        # Keeps all padding out of a short jump's reach.
        .macro desert
        .type desert\@, @function
desert\@:
        .fill 60, 3, 0xc0ff48
        ret
        .size desert\@, . - desert\@
        .endm

function plain
        lea 1(%rdi), %rax
        add %rax, %rax
        ret
end plain

function marked
        endbr64
        lea 1(%rdi), %rax
        add %rdi, %rax
        ret
end marked

function marked_loop
        endbr64
1:      inc %rax
        dec %edi
        jnz 1b
        ret
end marked_loop

function short_with_padding
        mov %edi, %eax
        ret
end short_with_padding
        .nops 13

function global_operands
        cmpl $7, seven(%rip)
        sete %al
        ret
end global_operands

function branch_first
        test %edi, %edi
        jz 1f
        inc %eax
        inc %eax
1:      inc %eax
        ret
end branch_first

function branch_within
        test %edi, %edi
        jz 1f
1:      inc %eax
        ret
end branch_within

function jump_first
        jmp 2f
1:      add $3, %eax
2:      dec %edi
        jns 1b
        ret
end jump_first

function counted_loop
        mov %edi, %ecx
        jrcxz 2f
1:      inc %eax
        loop 1b
2:      ret
end counted_loop

function tail_call
        {disp32} jmp plain
end tail_call

function returns_its_caller
        mov (%rsp), %rax
        ret
end returns_its_caller

# Each of these gives 0 if its callee has seen the right return address.
        .macro check_caller name
1:      lea 1b(%rip), %rdx
        sub %rdx, %rax
        ret
end \name
        .endm

        desert
function direct_call
        call returns_its_caller
        check_caller direct_call

function set_callee
        mov %r8, callee(%rip)
        ret
end set_callee

function global_call
        call *callee(%rip)
        check_caller global_call

function register_call
        nopl (%rax)
        call *%r8
        check_caller register_call

function stack_call
        push %r8
        push %rax
        call *8(%rsp)
1:      pop %rcx
        pop %rcx
        lea 1b(%rip), %rdx
        sub %rdx, %rax
        ret
end stack_call

        desert

function call_left_in_place
        nopl (%rax)
        call returns_its_caller
        check_caller call_left_in_place
        .nops 8

function early_call
        call *%r8
        check_caller early_call
        .nops 8

function system_call
        mov $110, %al           # getppid
        syscall
        mov %edi, %eax
        ret
end system_call
        .nops 8

function recursive
        dec %edi
        jz 1f
        call recursive
1:      inc %eax
        ret
end recursive

function long_loop
1:      inc %eax
        .fill 70, 3, 0xc2ff48
        dec %edi
        jnz 1b
        ret
end long_loop

# Its loop is too long to move, and has short branches to two places in its first bytes.
function two_heads
1:      inc %eax
2:      inc %eax
        .fill 20, 3, 0xc2ff48
        dec %edi
        jz 3f
        test $1, %dil
        jz 1b
        jmp 2b
3:      ret
end two_heads

# The call leaves no room for a second jump.
function loop_around_call
1:      call count_up
        dec %edi
        jnz 1b
        ret
end loop_around_call
        .nops 8

function count_up
        lea 1(%rax), %rax
        ret
end count_up

function loop_through_cold
        add $1, %rax
        dec %edi
        {disp32} jnz loop_through_cold.cold
        ret
end loop_through_cold

function switch_loop
        mov %edi, %ecx
1:      inc %eax
        dec %ecx
        setz %dl
        lea 3f(%rip), %rsi
        movzbl %dl, %edx
        movslq (%rsi, %rdx, 4), %rdx
        add %rsi, %rdx
        jmp *%rdx
2:      ret
end switch_loop
        .nops 8
        .pushsection .rodata
3:      .long 1b - 3b, 2b - 3b
        .popsection

function switch_to_start
1:      inc %eax
        dec %edi
        setz %dl
        lea 3f(%rip), %rsi
        movzbl %dl, %edx
        movslq (%rsi, %rdx, 4), %rdx
        add %rsi, %rdx
        jmp *%rdx
2:      ret
end switch_to_start
        .pushsection .rodata
        .long 0x7fffffff
3:      .long 1b - 3b, 2b - 3b
        .popsection

        desert
        desert
        desert
# The nops between these two are run.
function falls_through
        add $100, %rax
        nop
end falls_through
        .nops 11
function entered
        inc %eax
.Lentered_second:
        add %edi, %eax
        inc %eax
        ret
end entered
        desert

function same
        mov %rdi, %rax
        ret
end same
function flip
        mov %rdi, %rax
        not %rax
        ret
end flip
function nothing
        ret
end nothing
function twice
        lea (%rdi, %rdi), %rax
        ret
end twice
        desert

# As a distance, the bytes after it are negative.
function nothing_before_negative
        ret
end nothing_before_negative
function negative
        mov %edi, %eax
        neg %eax
        ret
end negative
        desert

function chain_first
        mov %edi, %eax
        ret
end chain_first
function chain_second
        inc %eax
        ret
end chain_second
        desert
        desert
        desert
        desert

function enters_second
        jmp .Lentered_second
end enters_second

        .type loop_through_cold.cold, @function
loop_through_cold.cold:
        add $10, %rax
        {disp32} jmp loop_through_cold
end loop_through_cold.cold

        .data
seven:  .long 7
callee: .quad 0
        .section .note.GNU-stack, "", @progbits
