// Uses every form of new and delete, and what jemalloc and tcmalloc add if they are there. Build with -fno-builtin.
#include <cstdint>
#include <cstdlib>
#include <dlfcn.h>
#include <iostream>
#include <new>

#define CASE extern "C" __attribute__((noipa)) void

static void *volatile kept;
static volatile std::size_t too_much = SIZE_MAX / 4;
static constexpr std::align_val_t ALIGNED{64};

// 8 blocks, of 3,600 bytes.
CASE lose_each_form()
{
    kept = operator new(100);
    kept = operator new[](200);
    kept = operator new(300, std::nothrow);
    kept = operator new[](400, std::nothrow);
    kept = operator new(500, ALIGNED);
    kept = operator new[](600, ALIGNED);
    kept = operator new(700, ALIGNED, std::nothrow);
    kept = operator new[](800, ALIGNED, std::nothrow);
}

// 12 blocks of 64 bytes, all freed.
CASE delete_each_form()
{
    operator delete(operator new(64));
    operator delete(operator new(64), 64);
    operator delete(operator new(64), std::nothrow);
    operator delete(operator new(64, ALIGNED), ALIGNED);
    operator delete(operator new(64, ALIGNED), 64, ALIGNED);
    operator delete(operator new(64, ALIGNED), ALIGNED, std::nothrow);
    operator delete[](operator new[](64));
    operator delete[](operator new[](64), 64);
    operator delete[](operator new[](64), std::nothrow);
    operator delete[](operator new[](64, ALIGNED), ALIGNED);
    operator delete[](operator new[](64, ALIGNED), 64, ALIGNED);
    operator delete[](operator new[](64, ALIGNED), ALIGNED, std::nothrow);
    kept = nullptr;
}

// Leaks 33 bytes.
CASE recover()
{
    try {
        kept = operator new(too_much);
    } catch (const std::bad_alloc &) {
        std::cout << "caught" << std::endl;
    }
    kept = operator new(too_much, std::nothrow);
    kept = operator new(33);
}

// 2,000,000 blocks of 40 bytes, all freed.
CASE churn()
{
    for (int i = 0; i < 2000000; i++)
        operator delete[](operator new[](40, std::nothrow));
}

#ifndef STATIC
template <typename Result, typename... Arguments> static Result call(const char *name, Arguments... arguments)
{
    auto function = reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name));
    return function ? function(arguments...) : Result();
}

// With either allocator, 4 allocations, of which one of 5,000 bytes is leaked.
CASE own_entries()
{
    kept = call<void *>("rallocx", call<void *>("mallocx", 10UL, 0), 5000UL, 0);
    call<void>("dallocx", call<void *>("mallocx", 20UL, 0), 0);
    call<void>("sdallocx", call<void *>("mallocx", 30UL, 0), 30UL, 0);
    kept = call<void *>("tc_realloc", call<void *>("tc_malloc", 10UL), 5000UL);
    call<void>("tc_free", call<void *>("tc_malloc_skip_new_handler", 20UL));
    call<void>("tc_free_sized", call<void *>("tc_new", 30UL), 30UL);
    kept = nullptr;
}
#endif

int main(int argc, char **argv)
{
    if (argc > 1 && *argv[1]) {
        churn();
        return 0;
    }
    lose_each_form();
    delete_each_form();
    recover();
#ifndef STATIC
    own_entries();
#endif
    return 0;
}
