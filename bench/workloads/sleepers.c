/* `sleepers THREADS SECONDS NAP_MS` keeps that many threads asleep for that long, each waking every NAP_MS. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static unsigned nap_ms;

static void *sleeper(void *unused)
{
    while (usleep(nap_ms * 1000) == 0)
        continue;
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    nap_ms = (unsigned)strtoul(argv[3], NULL, 10);
    pthread_t thread;
    for (long count = strtol(argv[1], NULL, 10); count > 0; count--)
        if (pthread_create(&thread, NULL, sleeper, NULL) != 0)
            return 1;
    sleep((unsigned)strtoul(argv[2], NULL, 10));
    return 0;
}
