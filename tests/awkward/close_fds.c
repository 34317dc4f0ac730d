/* Closes every descriptor above 2, opens 16 files of its own and checks that only it wrote to them.
   Answer: 0 damaged files; the time is in main > record > burn; 1600 calls of record leak 16 bytes each. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "burn.h"

void *volatile kept;

__attribute__((noipa)) unsigned long record(int fd, unsigned long x)
{
    kept = malloc(16);
    x = burn(x, 125000);
    return write(fd, &x, sizeof x) == sizeof x ? x : 0;
}

int main(void)
{
    int files[16];
    int damaged = 0;
    unsigned long x = 1;
    closefrom(3);
    for (int i = 0; i < 16; i++) {
        files[i] = open("journal.tmp", O_RDWR | O_CREAT | O_TRUNC, 0600);
        unlink("journal.tmp");
    }
    for (int i = 0; i < 1600; i++)
        x = record(files[i % 16], x);
    for (int i = 0; i < 16; i++)
        damaged += lseek(files[i], 0, SEEK_END) != 100 * sizeof x;
    printf("%016lx, damaged files: %d\n", x, damaged);
    return 0;
}
