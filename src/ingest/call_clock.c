#include "ingest/call_clock.h"

#include "base/clock.h"

#define MAX_OFFSET ((int64_t)(100 * MICROSECOND))

/* A gap is stretched or shrunk by at most one part in this many. */
enum { GAP_PARTS = 1024 };

void call_clock_set(struct call_clock *clock, struct stamp_clock reading, const struct call_record *records,
                    size_t count)
{
    struct call_clock old = *clock;
    int64_t scale = (int64_t)(reading.time_per_stamp * (double)(1ULL << CALL_CLOCK_SCALE_BITS));
    *clock = (struct call_clock){reading.stamp, reading.time, scale, records[count - 1]};

    uint64_t seam = (uint64_t)call_clock_time(clock, &old.last);
    int64_t offset = (int64_t)((uint64_t)call_clock_time(&old, &old.last) - seam);
    if (!old.scale || offset > MAX_OFFSET || offset < -MAX_OFFSET)
        return;
    int64_t slack = (int64_t)(time_between(seam, (uint64_t)call_clock_time(clock, records)) / GAP_PARTS);
    clock->time += (uint64_t)(offset - CLAMP(offset, -slack, slack));
}
