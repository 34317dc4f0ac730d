/* Does I/O of known sizes on known files. The argument chooses the way. Any surprise is a failure, so each way also
 * checks that results and errno are what they would be without hooks. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition))
#define WAY __attribute__((noinline)) static void

static char data[8192];
static int channel[2];

static void fail(const char *condition)
{
    perror(condition); /* NOLINT(bugprone-signal-handler, cert-sig30-c): the test has failed anyway. */
    _exit(1);
}

static int create(const char *path)
{
    int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(fd >= 0);
    return fd;
}

static void put(int fd, size_t size)
{
    CHECK(write(fd, data, size) == (ssize_t)size);
}

static void reap(pid_t child)
{
    int status = 1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/* Each form moves another power of two. */
WAY forms(void)
{
    volatile size_t one = 1;
    int fd = create("forms");
    errno = EDOM;
    CHECK(write(fd, data, 1) == 1 && pwrite(fd, data, 2, 0) == 2);
    CHECK(writev(fd, (struct iovec[]){{data, 1}, {data, 3}}, 2) == 4);
    CHECK(pwritev(fd, &(struct iovec){data, 8}, 1, 0) == 8 && pwritev2(fd, &(struct iovec){data, 16}, 1, 0, 0) == 16);
    CHECK(syscall(SYS_pwrite64, fd, data, 32, 0) == 32);
    CHECK(read(fd, data, one) == 1 && pread(fd, data, 2 * one, 0) == 2);
    CHECK(readv(fd, (struct iovec[]){{data, 1}, {data, 3}}, 2) == 4);
    CHECK(preadv(fd, &(struct iovec){data, 8}, 1, 0) == 8 && preadv2(fd, &(struct iovec){data, 16}, 1, 0, 0) == 16);
    CHECK(syscall(SYS_pread64, fd, data, 4096, 0) == 32);
    CHECK(fsync(fd) == 0 && fdatasync(fd) == 0 && errno == EDOM);
    CHECK(msync(mmap(NULL, 32, PROT_READ, MAP_SHARED, fd, 0), 32, MS_SYNC) == 0);

    CHECK(pipe(channel) == 0 && sendfile(creat("sent", 0600), fd, &(off_t){0}, 5) == 5);
    int source = open("sent", O_RDONLY);
    CHECK(copy_file_range(source, NULL, create("copied"), NULL, 3, 0) == 3);
    CHECK(splice(source, NULL, channel[1], NULL, 2, 0) == 2);
}

/* With "c", stdio uses the library's inner functions. */
WAY streams(void)
{
    for (size_t i = 0; i < 2; i++) {
        FILE *file = fopen(i ? "inner" : "outer", i ? "w+c" : "w+");
        CHECK(file && fwrite(data, 1, 5000, file) == 5000 && fseek(file, 0, SEEK_SET) == 0);
        CHECK(fread(data, 1, sizeof data, file) == 5000 && fclose(file) == 0);
    }
    CHECK(fputs("at exit\n", stdout) >= 0);
}

WAY numbers(void)
{
    for (size_t i = 0; i < 100; i++) {
        int fd = create(i % 2 ? "odd" : "even");
        put(fd, 1 + i % 2);
        close(fd);
    }
    int a = create("a");
    int b = create("b");
    put(a, 1);
    put(dup(a), 2);
    put(fcntl(a, F_DUPFD, 100), 4);
    put(b, 1);
    put(dup2(a, b), 8);
    put(dup3(create("c"), b, 0), 1);
    CHECK(close_range(a, ~0U, 0) == 0 && memfd_create("memory", 0) == a);
    put(a, 7);

    CHECK(mkdir("folder", 0700) == 0);
    put(openat(open("folder", O_RDONLY), "d", O_WRONLY | O_CREAT, 0600), 1);
    CHECK(chdir("folder") == 0);
    int gone = create("../gone");
    CHECK(unlink("../gone") == 0);
    put(dup(gone), 3);
    char name[250] = "";
    put(create(memset(name, 'n', sizeof name - 1)), 9);
}

WAY children(void)
{
    int a = create("a");
    int b = create("b");
    put(a, 1);
    pid_t child = fork();
    if (child == 0) {
        put(a, 2);
        put(dup2(b, a), 1);
        _exit(0);
    }
    reap(child);
    /* NOLINTBEGIN(clang-analyzer-*): as real programs use it. */
    if ((child = vfork()) == 0) {
        put(dup2(b, a), 2);
        _exit(0);
    }
    /* NOLINTEND(clang-analyzer-*) */
    reap(child);
    put(a, 4);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, a, "c", O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_adddup2(&actions, a, 1);
    CHECK(posix_spawnp(&child, "echo", &actions, NULL, (char *[]){"echo", "four", NULL}, environ) == 0);
    reap(child);
    put(a, 8);
}

WAY errors(void)
{
    void *volatile bad = (void *)8;
    int fd = create("a");
    CHECK(open("missing", O_RDONLY) == -1 && errno == ENOENT);
    CHECK(open(bad, O_RDONLY) == -1 && errno == EFAULT);
    CHECK(writev(fd, bad, 1) == -1 && errno == EFAULT);
    CHECK(sendmsg(fd, bad, 0) == -1 && errno == ENOTSOCK);
    CHECK(connect(fd, bad, 16) == -1 && pipe(bad) == -1 && errno == EFAULT);
    CHECK(read(999, data, 1) == -1 && errno == EBADF && close(-1) == -1 && errno == EBADF);
    CHECK(write(open("/dev/full", O_WRONLY), data, 10) == -1 && errno == ENOSPC);
}

static int bound(int type, struct sockaddr_in *address)
{
    int fd = socket(AF_INET, type, 0);
    *address = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    CHECK(bind(fd, address, sizeof *address) == 0 && getsockname(fd, address, &(socklen_t){sizeof *address}) == 0);
    printf("%d\n", ntohs(address->sin_port));
    return fd;
}

/* Prints the ports of a TCP server and its client, and of three UDP sockets. */
WAY sockets(void)
{
    struct sockaddr_in at[5];
    int listener = bound(SOCK_STREAM, &at[0]);
    int client = bound(SOCK_STREAM, &at[1]);
    CHECK(listen(listener, 1) == 0 && connect(client, &at[0], sizeof at[0]) == 0);
    int served = accept(listener, NULL, NULL);
    CHECK(send(client, data, 10, 0) == 10 && recv(served, data, 10, MSG_WAITALL) == 10);

    int sender = bound(SOCK_DGRAM, &at[2]);
    int first = bound(SOCK_DGRAM, &at[3]);
    bound(SOCK_DGRAM, &at[4]);
    CHECK(sendto(sender, data, 1, 0, &at[3], sizeof at[3]) == 1);
    struct mmsghdr messages[] = {{{&at[3], sizeof at[3], &(struct iovec){data, 2}, 1}},
                                 {{&at[4], sizeof at[4], &(struct iovec){data, 4}, 1}}};
    CHECK(sendmmsg(sender, messages, 2, 0) == 2 && sendmsg(sender, &messages[1].msg_hdr, 0) == 4);
    CHECK(recvfrom(first, data, 100, 0, &at[0], &(socklen_t){sizeof at[0]}) == 1);
    CHECK(recvmmsg(first, messages, 1, 0, NULL) == 1);

    struct sockaddr_un path = {AF_UNIX, "door"};
    listener = socket(AF_UNIX, SOCK_STREAM, 0);
    client = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(bind(listener, &path, sizeof path) == 0 && listen(listener, 1) == 0);
    CHECK(connect(client, &path, sizeof path) == 0);
    put(client, 6);
    CHECK(read(accept4(listener, NULL, NULL, 0), data, 100) == 6);
}

static sigjmp_buf way_out;

static void wait_until_reading(pid_t tid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", tid);
    for (char state[2] = ""; memcmp(state, "0 ", 2) != 0; usleep(1000)) {
        int fd = open(path, O_RDONLY);
        CHECK(read(fd, state, 2) == 2 && close(fd) == 0);
    }
}

static void answer(int signal)
{
    if (signal == SIGUSR2)
        siglongjmp(way_out, 1);
    put(channel[1], 3);
}

static _Atomic pid_t reader_tid;

static void *reader(void *unused)
{
    reader_tid = gettid();
    CHECK(read(channel[0], data, 100) == 3);
    reader_tid = gettid();
    if (!sigsetjmp(way_out, 1))
        CHECK(read(channel[0], data, 100) == 0);
    reader_tid = gettid();
    CHECK(read(channel[0], data, 100) == 0);
    return unused;
}

static void await_reader(void)
{
    while (!reader_tid)
        usleep(1000);
    wait_until_reading(reader_tid);
    reader_tid = 0;
}

/* Three blocked reads: one that a signal handler answers, one that a handler jumps out of, one that is cancelled. */
WAY interruptions(void)
{
    pthread_t thread;
    signal(SIGUSR1, answer);
    signal(SIGUSR2, answer);
    CHECK(pipe(channel) == 0 && pthread_create(&thread, NULL, reader, NULL) == 0);
    await_reader();
    pthread_kill(thread, SIGUSR1);
    await_reader();
    pthread_kill(thread, SIGUSR2);
    await_reader();
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, NULL) == 0);
}

WAY killed(void)
{
    pthread_t thread;
    CHECK(pipe(channel) == 0 && pthread_create(&thread, NULL, reader, NULL) == 0);
    put(create("a"), 5);
    await_reader();
    usleep(100000);
    raise(SIGKILL);
}

static void *churn(void *name)
{
    for (int i = 0; i < 2000; i++) {
        int fd = open(name, O_WRONLY | O_CREAT, 0600);
        int copy = dup(fd);
        put(fd, strlen(name));
        put(copy, strlen(name));
        CHECK(close(fd) == 0 && close(copy) == 0);
    }
    return NULL;
}

/* The threads take each other's numbers. */
WAY threads(void)
{
    char *names[] = {"t", "tt", "ttt", "tttt"};
    pthread_t ids[4];
    for (size_t i = 0; i < 4; i++)
        CHECK(pthread_create(&ids[i], NULL, churn, names[i]) == 0);
    for (size_t i = 0; i < 4; i++)
        pthread_join(ids[i], NULL);
}

/* For each byte of its input, writes ten to a file that it has opened early, and answers with a line. */
WAY serve(void)
{
    int fd = create("early");
    while (write(1, "\n", 1) == 1 && read(0, data, 1) == 1)
        put(fd, 10);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } WAYS[] = {{"forms", forms},     {"streams", streams}, {"numbers", numbers}, {"children", children},
                {"errors", errors},   {"sockets", sockets}, {"killed", killed},   {"interruptions", interruptions},
                {"threads", threads}, {"serve", serve}};
    for (size_t i = 0; argc > 1 && i < sizeof WAYS / sizeof *WAYS; i++)
        if (strcmp(argv[1], WAYS[i].name) == 0)
            WAYS[i].run();
    return 0;
}
