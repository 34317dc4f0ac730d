/* A library with one of each kind of symbol that probe_functions_test.c looks for. It is never run. */
#include <dlfcn.h>

#define KEPT __attribute__((noinline, used))

namespace shop
{
class cart
{
    int items;

  public:
    int total(int price) const;
    int total(double price) const;
    int operator*(int factor) const;
};

KEPT int cart::total(int price) const
{
    return items * price;
}

KEPT int cart::total(double price) const
{
    return static_cast<int>(items * price);
}

KEPT int cart::operator*(int factor) const
{
    return items * factor + 1;
}
} // namespace shop

extern "C" {
KEPT static int private_helper(int x)
{
    return x * 41;
}

__attribute__((always_inline)) static inline int only_inlined(volatile const int *x)
{
    return *x * 43;
}

KEPT int inlining_host(volatile const int *x)
{
    return only_inlined(x) + private_helper(*x);
}

int second_name(volatile const int *x) __attribute__((alias("inlining_host")));

KEPT static int fast_way(int x)
{
    return x * 47;
}

KEPT static int slow_way(int x)
{
    return x * 53;
}

static volatile int is_fast;

KEPT static void *choose_way()
{
    return reinterpret_cast<void *>(is_fast ? fast_way : slow_way);
}

int either_way(int x) __attribute__((ifunc("choose_way")));

KEPT void *load_plugin(const char *path)
{
    return dlopen(path, RTLD_NOW);
}

KEPT void *who_calls()
{
    return __builtin_return_address(0);
}
}

__asm__(".macro sample name, code:vararg\n"
        ".type \\name, @function\n"
        "\\name: .cfi_startproc; \\code; ret; .cfi_endproc\n"
        ".endm\n"
        ".text\n"
        "sample split, nop\n"
        "sample split.cold, nop\n"
        "sample split.part.0, nop\n"
        "sample cloned.constprop.0.isra.0, nop\n"
        "sample pops_return, pop %rax\n"
        "sample fenced, lock orq $0, (%rsp)\n"
        "sample mid_frame, .cfi_def_cfa_offset 32\n"
        "mere_label: ret\n");
