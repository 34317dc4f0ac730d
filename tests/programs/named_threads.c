/* Threads "light" and "heavy" compute for 100 and 300 ms, and "brief" not at all. Each prints its name and ID.
 * The main thread leaves by pthread_exit, and "heavy" starts only after that. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "spin.h"

static pthread_t main_thread;

static void introduce(const char *name)
{
    pthread_setname_np(pthread_self(), name);
    printf("%s %d\n", name, gettid());
}

KEEP static void *brief(void *unused)
{
    introduce("brief");
    return unused;
}

KEEP static void *light(void *unused)
{
    introduce("light");
    spin(100);
    return unused;
}

KEEP static void *heavy(void *unused)
{
    introduce("heavy");
    pthread_join(main_thread, NULL);
    spin(300);
    return unused;
}

int main(void)
{
    pthread_t thread;
    main_thread = pthread_self();
    pthread_create(&thread, NULL, brief, NULL);
    pthread_create(&thread, NULL, light, NULL);
    pthread_create(&thread, NULL, heavy, NULL);
    pthread_exit(NULL);
}
