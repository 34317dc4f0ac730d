/* `plugin_host LIBRARY [REPLACEMENT]` loads the library and waits for a line on stdin. It then deletes the file, or
 * moves the replacement over it, and only after that runs the library's code. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (!library)
        return 1;
    puts("loaded");
    fflush(stdout);
    getchar();
    if ((argc > 2 ? rename(argv[2], argv[1]) : remove(argv[1])) != 0)
        return 1;
    void (*run)(double ms) = dlsym(library, "run");
    run(300);
    return 0;
}
