/* The rows of an experiment file's tables. docs/format.md specifies them.
 *
 * Every number in the enums below is stored in files: add to them, and never change or reuse one. Rows of strings,
 * objects, frames, stacks, functions, processes and threads are numbered from 1 in file order, and 0 means none.
 * Times count from the start of the recording. */
#pragma once

#include "base/cursor.h"
#include "base/lock_kind.h"

enum chunk_kind {
    CHUNK_NONE = 0,
    CHUNK_STRINGS = 1,
    CHUNK_OBJECTS = 2,
    CHUNK_FRAMES = 3,
    CHUNK_STACKS = 4,
    CHUNK_FUNCTIONS = 5,
    CHUNK_NAMES = 6,
    CHUNK_PROCESSES = 7,
    CHUNK_THREADS = 8,
    CHUNK_MAPPINGS = 9,
    CHUNK_METRICS = 10,
    CHUNK_FACTS = 11,
    CHUNK_EVENTS = 12,
    CHUNK_END = 13,
    CHUNK_RESOURCES = 14,
    CHUNK_LABELS = 15,
    CHUNK_FILE_DATA = 16, /* no table, but a piece of an archived file */
    CHUNK_FILES = 17,
    CHUNK_PROBES = 18,
    CHUNK_CALLS = 19,
    CHUNK_HEAP = 32,
    CHUNK_LOCKS = 40,
    CHUNK_DEADLOCKS = 41,
    CHUNK_KIND_COUNT
};

struct string_row {
    struct bytes text;
};

enum object_kind {
    OBJECT_FILE = 0,
    OBJECT_VDSO = 1,
    OBJECT_KERNEL = 2,    /* offsets are run-time addresses */
    OBJECT_GENERATED = 3, /* code in anonymous memory; offsets are run-time addresses */
    OBJECT_MARKER = 4,    /* not code: its path, such as "[kernel]", names its one frame */
};

#define MARKER_KERNEL "[kernel]"
#define MARKER_UNSAMPLED "[unsampled]"
#define MARKER_TRUNCATED "[truncated]"
#define MARKER_ESTIMATED "[estimated]" /* the root of a stack that was sampled in a similar thread */
#define MARKER_PROBE "[probe]"         /* the innermost frame of a sample in a probe's own code */
/* The innermost frames of waits. */
#define MARKER_SYSCALL_PREFIX "[syscall " /* "[syscall read]" */
#define MARKER_PAGE_FAULT "[page fault]"
#define MARKER_STOPPED "[stopped]"
#define MARKER_PREEMPTED "[preempted]"
#define MARKER_SHORT_WAITS "[short waits]"
#define MARKER_UNREADABLE "[unreadable]"
#define MARKER_UNKNOWN_HOLDER "[unknown holder]"

struct object_row {
    uint32_t kind;
    struct bytes path;
    struct bytes build_id;
    /* These identify a file that has no build ID. `modified` is in nanoseconds since 1970. */
    uint64_t size;
    uint64_t modified;
};

struct frame_row {
    uint32_t object;
    uint64_t offset; /* in the object's file; for a caller, that of the last byte of the call */
};

/* A stack is its innermost frame on top of a shorter stack. */
struct stack_row {
    uint32_t parent;
    uint32_t frame;
};

/* `name` and `file` are strings. */
struct function_row {
    uint32_t name;
    uint32_t file;
    uint32_t line;
};

/* Depth 0 names a frame's real function; the rows after it, with depths 1, 2, ..., are those inlined there. */
struct name_row {
    uint32_t frame;
    uint32_t depth;
    uint32_t function;
    uint32_t file;
    uint32_t line;
};

struct process_row {
    uint32_t pid;
    uint32_t parent;
    uint64_t time;
};

struct thread_row {
    uint32_t tid;
    uint32_t process;
    uint64_t time;
};

/* A process starts with its parent's mappings, and loses them all at FACT_PROCESS_EXEC. */
struct mapping_row {
    uint32_t process;
    uint32_t object;
    uint64_t time;
    uint64_t start;
    uint64_t size;
    uint64_t offset;
};

enum event_kind {
    EVENT_CPU_SAMPLE = 1,    /* value 0: the CPU time that the sample stands for */
    EVENT_CPU_REMAINDER = 2, /* value 0: CPU time that no sample stands for, under a marker */
    /* Value 0 of these is time off the CPU. */
    EVENT_BLOCKED = 3,
    EVENT_PREEMPTED = 4, /* ready to run, while the CPU went to something else */
    EVENT_AWAITING = 5,  /* blocked, with no time limit, on another thread, a child or a signal */
    /* Value 0 of these is a number of calls. */
    EVENT_TRACED_CALLS = 6, /* value 1: their self time */
    EVENT_COUNTED_CALLS = 7,
    /* These have the values of enum heap_value. */
    EVENT_ALLOCATIONS = 32,
    EVENT_MAPPED = 33,
    EVENT_LEAKED = 34, /* this and the next two are derived from CHUNK_HEAP, and never stored */
    EVENT_KEPT_BY_RUNTIME = 35,
    EVENT_HELD_AT_PEAK = 36,
    /* Value 0 of these is time waited, and the key is a lock. A long wait comes in pieces: value 1 is 1 for the first,
     * and value 2 is the length of the wait so far. */
    EVENT_LOCK_CONTENTION = 48,
    EVENT_LOCK_AWAITING = 49, /* for something that has no holder */
    EVENT_LOCK_BLAME = 50,    /* value 0: the time that others waited while this thread and stack held the lock */
    EVENT_DEADLOCK = 51,      /* value 0: 1; the key is its number */
    /* Single I/O calls. These have the values of enum io_value, and as their key the string that names the file. */
    EVENT_IO_READ = 64,
    EVENT_IO_WRITE = 65,
    EVENT_IO_SYNC = 66,
    EVENT_IO_OTHER = 67,
    EVENT_KIND_COUNT
};

enum { EVENT_VALUE_COUNT = 4 };
enum heap_value { HEAP_VALUE_BLOCKS = 0, HEAP_VALUE_BYTES = 1, HEAP_VALUE_TEMPORARIES = 2 };
enum io_value { IO_VALUE_TIME = 0, IO_VALUE_CALLS = 1, IO_VALUE_BYTES = 2, IO_VALUE_REQUEST = 3 };
/* Below these, an event's error is an errno value of Linux on x86-64. */
enum { EVENT_ERROR_UNKNOWN = 4096, EVENT_ERROR_LEFT = 4097, EVENT_ERROR_UNFINISHED = 4098 };

/* An event spans [time, time + duration], and its values are spread evenly over that. */
struct event {
    uint64_t time;
    uint64_t duration;
    uint32_t thread;
    uint32_t stack;
    uint32_t cpu_plus_one; /* 0 if the CPU is not known */
    uint64_t values[EVENT_VALUE_COUNT];
    uint64_t key;         /* what it is about, such as a lock or a file; its kind says how that is numbered */
    uint32_t other_stack; /* that of the other party, such as a lock's holder */
    uint32_t error;       /* why a call failed or did not return */
};

/* One term of a metric. Rows with the same name add up. */
struct metric_row {
    struct bytes name;
    struct bytes unit;
    struct bytes description;
    uint32_t event_kind;
    uint32_t value;
};

enum fact_key {
    /* About the recording. A later fact replaces an earlier one, except for warnings and counts. */
    FACT_WARNING = 1,        /* text */
    FACT_LOST = 2,           /* number: that many more records were lost */
    FACT_DEFAULT_METRIC = 3, /* text */
    FACT_VERSION = 4,        /* text: sonde's */
    FACT_COMMAND_LINE = 5,   /* text: sonde's own arguments, each ended by a NUL */
    FACT_STARTED = 6,        /* number: nanoseconds since 1970 */
    FACT_HOST = 7,           /* text */
    FACT_KERNEL = 8,         /* text */
    FACT_CPU_MODEL = 9,      /* text */
    FACT_CPU_COUNT = 10,     /* number */
    FACT_ENGINE = 11,        /* text */
    FACT_FREQUENCY = 12,     /* number: Hz */
    FACT_WALL_TIME = 13,     /* number: how long the target ran or was watched */
    FACT_USER_TIME = 14,     /* number: as the kernel accounts it, for the command and the children it waited for */
    FACT_SYSTEM_TIME = 15,   /* number: likewise */
    FACT_FAILURE = 16,       /* text: why the recording stopped early */
    /* These add up too. */
    FACT_MARK = 17, /* number: marks count from 1 */
    FACT_PAUSE = 18,
    FACT_RESUME = 19,
    /* number: the picoseconds that a probe adds to a call. A later one replaces an earlier. */
    FACT_TRACED_CALL_COST = 20,
    FACT_COUNTED_CALL_COST = 21,
    FACT_RUN_KEY_COUNT,
    FACT_NOTE = 48, /* text: a user's, and every one counts; number: when it was added, in nanoseconds since 1970 */

    /* About the process `subject`. */
    FACT_PROCESS_EXEC = 64,      /* text: the name of the program that it now runs */
    FACT_PROCESS_ARGUMENTS = 65, /* text: that program's arguments, each ended by a NUL */
    FACT_PROCESS_END = 66,
    FACT_PROCESS_STATUS = 67, /* number: as wait(2) gives it */

    /* About the thread `subject`. */
    FACT_THREAD_NAME = 96, /* text */
    FACT_THREAD_END = 97,
};

/* Where the ranges of keys begin. */
enum { FACTS_OF_PROCESSES = 64, FACTS_OF_THREADS = 96, FACTS_UNASSIGNED = 128 };

struct fact_row {
    uint32_t key;
    uint32_t subject;
    uint64_t time;
    uint64_t number;
    struct bytes text;
};

enum resource {
    /* Counters: what was used during the sample's span. */
    RESOURCE_USER_TIME = 0,
    RESOURCE_SYSTEM_TIME = 1,
    RESOURCE_MINOR_FAULTS = 2,
    RESOURCE_MAJOR_FAULTS = 3,
    RESOURCE_VOLUNTARY_SWITCHES = 4,
    RESOURCE_INVOLUNTARY_SWITCHES = 5,
    RESOURCE_READ_BYTES = 6, /* by read(2) and its kin, from anything */
    RESOURCE_WRITTEN_BYTES = 7,
    RESOURCE_DISK_READ_BYTES = 8,
    RESOURCE_DISK_WRITTEN_BYTES = 9,
    /* Levels, at the end of the span. */
    RESOURCE_RSS = 10,
    RESOURCE_PEAK_RSS = 11,
    RESOURCE_THREADS = 12,
    RESOURCE_COUNT,
    RESOURCE_FIRST_LEVEL = RESOURCE_RSS
};

static inline uint32_t resource_bit(enum resource resource)
{
    return 1U << resource;
}

/* It spans [time - duration, time], or as much of that as the process has lived. */
struct resource_row {
    uint32_t process;
    uint32_t known; /* a resource_bit for each value that could be read */
    uint64_t time;
    uint64_t duration;
    uint64_t values[RESOURCE_COUNT];
};

/* A later row replaces an earlier one of the same name. */
struct label_row {
    struct bytes name;
    uint32_t is_removed;
    uint64_t from;
    uint64_t to;          /* 0 if it has no end */
    struct bytes threads; /* varints; empty for all */
};

enum file_role { FILE_BINARY = 0, FILE_DEBUG = 1, FILE_SOURCE = 2, FILE_ROLE_COUNT };

/* An archived file. A later row replaces an earlier one with the same role, path and hash. */
struct file_row {
    uint32_t role;
    uint32_t object; /* that a binary or a debug file belongs to */
    struct bytes path;
    struct bytes build_id;
    uint64_t size;
    uint64_t modified;   /* in nanoseconds since 1970; 0 if it is not known */
    uint64_t hash;       /* XXH3 of the contents */
    struct bytes pieces; /* varints: the offsets of its CHUNK_FILE_DATA chunks, in order */
};

enum probe_state { PROBE_STATE_TRACED = 0, PROBE_STATE_COUNTED = 1, PROBE_STATE_REFUSED = 2, PROBE_STATE_COUNT };

/* A function that was to be probed. One that was refused has no frame, but the three texts. */
struct probe_row {
    uint32_t state;
    uint32_t frame;
    struct bytes function;
    struct bytes object;
    struct bytes reason;
};

/* A piece of one program's allocations and frees, which goes on where that heap's previous row ended. See heap_steps.h.
 */
struct heap_row {
    uint32_t heap;
    uint32_t process;
    uint32_t end;  /* an enum heap_end, which happens at time + duration */
    uint64_t time; /* that the first delay counts from */
    uint64_t duration;
    struct bytes sites;
    struct bytes steps;
    struct bytes delays;
    struct bytes sizes;
    struct bytes counts;
};

/* Anything that threads have waited for, or that has a part in a deadlock. These rows are numbered from 1. */
struct lock_row {
    uint32_t kind; /* enum lock_kind */
    uint32_t process;
    uint32_t stack; /* where it was first seen to be used */
    uint64_t address;
    struct bytes symbol; /* empty if none covers it */
};

enum deadlock_role { DEADLOCK_HOLDS = 0, DEADLOCK_WAITS = 1, DEADLOCK_MAY_WAIT = 2, DEADLOCK_ROLE_COUNT };

/* The rows of a deadlock follow one another. For each thread of the cycle: what it holds, then what it asks for. */
struct deadlock_row {
    uint32_t number;
    uint32_t role;
    uint32_t thread;
    uint32_t lock;
    uint32_t stack; /* that acquired it, or asks for it */
};

/* A piece of one thread's entries and exits, which goes on where the thread's previous row ended. See call_steps.h. */
struct calls_row {
    uint32_t thread;
    uint64_t time;     /* that the first delay counts from */
    uint64_t duration; /* calls that stay open have lasted until time + duration */
    struct bytes steps;
    struct bytes delays;
    struct bytes values;
};
