/* reopen COUNT: opens its own file, reads a byte and closes it, that many times. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--) {
        char byte;
        int fd = open(argv[0], O_RDONLY);
        if (fd < 0 || read(fd, &byte, 1) != 1 || close(fd) != 0)
            return 1;
    }
    return 0;
}
