#include "cli/follow.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/redraw.h"
#include "experiment/output.h"
#include "os/file.h"
#include "os/time.h"
#include "views/printer.h"

#define POLL_INTERVAL (50 * MILLISECOND)
/* For a recorder that was started at the same moment. */
#define START_PATIENCE (2 * SECOND)

struct progress {
    bool is_recorded; /* some file */
    bool is_absent;   /* or empty */
    uint64_t size;    /* of them all */
};

static struct progress look_at(const struct inputs *inputs)
{
    struct progress progress = {0};
    for (size_t i = 0; i < inputs->count; i++) {
        SCOPED_FD int fd = open(inputs->paths[i], O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        struct stat status = {0};
        progress.is_recorded |= fd >= 0 && output_is_being_recorded(fd);
        progress.is_absent |= fd < 0 ? errno == ENOENT : fstat(fd, &status) == 0 && !status.st_size;
        progress.size += (uint64_t)status.st_size;
    }
    return progress;
}

static void rest(uint64_t time)
{
    struct timespec length = time_to_timespec(time);
    nanosleep(&length, NULL);
}

/* Ends early when the recording does. */
static struct progress wait_until(const struct inputs *inputs, uint64_t deadline)
{
    for (;;) {
        uint64_t left = time_between(time_now(), deadline);
        rest(MIN(left, POLL_INTERVAL));
        struct progress progress = look_at(inputs);
        if (!progress.is_recorded || left <= POLL_INTERVAL)
            return progress;
    }
}

static struct error *show_in_place(const struct follower *follower, bool is_last)
{
    SCOPED_FREE char *frame = NULL;
    size_t size;
    struct presentation presentation = *follower->presentation;
    presentation.screen = screen_of(STDOUT_FILENO);
    presentation.out = open_memstream(&frame, &size);
    if (!presentation.out)
        return error_from_errno(errno, "cannot draw the report");
    struct error *err = follower->show(&presentation, follower->context);
    if (err && !is_last) {
        SCOPED(printer_deinit) struct printer printer = {presentation.out, &presentation.screen};
        SCOPED_FREE char *text = xformat("Waiting: %s.", error_message(err));
        printer_paragraph(&printer, INK_YELLOW, 0, text);
    }
    fclose(presentation.out);
    redraw(stdout, frame, is_last ? UNLIMITED : presentation.screen.height - 1);
    return err;
}

static struct error *show_in_turn(const struct follower *follower, bool is_last)
{
    struct presentation presentation = *follower->presentation;
    presentation.is_one_line = true;
    TRY(follower->show(&presentation, follower->context));
    if (presentation.format == FORMAT_TEXT && !is_last)
        putchar('\n');
    return NULL;
}

struct error *follow(const struct follower *follower)
{
    const struct inputs *inputs = follower->inputs;
    struct progress progress = look_at(inputs);
    for (uint64_t waited = 0; progress.is_absent && waited < START_PATIENCE; waited += POLL_INTERVAL) {
        rest(POLL_INTERVAL);
        progress = look_at(inputs);
    }
    bool is_in_place = progress.is_recorded && follower->presentation->format == FORMAT_TEXT &&
                       follower->presentation->screen.can_redraw;
    struct error *(*show)(const struct follower *, bool) = is_in_place ? show_in_place : show_in_turn;
    if (is_in_place)
        redraw_begin(stdout);

    for (uint64_t shown_size = 0; progress.is_recorded;) {
        uint64_t start = time_now();
        if (progress.size != shown_size)
            error_destroy(show(follower, false));
        shown_size = progress.size;
        if (fflush(stdout) != 0)
            return error_from_errno(errno, "cannot write the output");
        /* A large file is read less often, so that watching takes at most a tenth of a CPU from the program. */
        uint64_t cost = time_now() - start;
        progress = wait_until(inputs, start + MAX(follower->interval, 10 * cost));
    }
    return show(follower, true);
}
