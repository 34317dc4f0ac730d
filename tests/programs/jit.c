/* Spends 200 ms in ./plugin.so, unloads it, and spends 200 ms in generated code at the very same address. */
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "spin.h"

enum { PAGE = 4096 };

#ifdef LONG_CODE
/* Its end is out of sight, and what it keeps on top of the stack looks like a return address. */
static const unsigned char count_down[] = "\x55"                         /*    push %rbp         */
                                          "\x48\x89\xe5"                 /*    mov %rsp, %rbp    */
                                          "\x48\x8d\x05\x00\x00\x00\x00" /*    lea 0(%rip), %rax */
                                          "\x50"                         /*    push %rax         */
                                          "\x48\xff\xcf"                 /* 1: dec %rdi          */
                                          "\x75\xfb"                     /*    jnz 1b            */
                                          "\x48\x83\xc0\x0c"             /*    add $12, %rax     */
                                          "\xff\xe0"                     /*    jmp *%rax         */
                                          "\xc9"                         /*    leave             */
                                          "\xc3";                        /*    ret               */
#else
static const unsigned char count_down[] = {
    0x55,             /*    push %rbp      */
    0x48, 0x89, 0xe5, /*    mov %rsp, %rbp */
    0x48, 0xff, 0xcf, /* 1: dec %rdi       */
    0x75, 0xfb,       /*    jnz 1b         */
    0x5d,             /*    pop %rbp       */
    0xc3,             /*    ret            */
};
#endif

KEEP static void call_generated(void (*code)(long count))
{
    long long end = thread_cpu_ns() + 200000000;
    while (thread_cpu_ns() < end)
        code(1000000);
}

int main(void)
{
    void *library = dlopen("./plugin.so", RTLD_NOW);
    if (!library)
        return 1;
    void (*run)(double ms) = dlsym(library, "run");
    run(200);
    dlclose(library);

    char *place = (char *)run;
    char *page = place - (uintptr_t)place % PAGE;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    if (mmap(page, 2 * PAGE, PROT_READ | PROT_WRITE, flags, -1, 0) != page)
        return 2;
    memcpy(place, count_down, sizeof count_down);
    if (mprotect(page, 2 * PAGE, PROT_READ | PROT_EXEC) != 0)
        return 3;
    call_generated((void (*)(long))place);
    return 0;
}
