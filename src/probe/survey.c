#include "probe/survey.h"

#include <limits.h>
#include <unistd.h>

#include "os/file.h"
#include "os/process.h"

#define LOWEST_ADDRESS UINT64_C(0x100000)
#define HIGHEST_ADDRESS UINT64_C(0x7ffffffff000)
/* What is left to the stack to grow into, and likewise to the heap. */
#define GROWTH_ROOM (UINT64_C(256) * MIB)
/* Less than a jump reaches, which leaves a margin for variables that the file does not hold. */
#define REACH (UINT64_C(1536) * MIB)

void survey_deinit(struct survey *survey)
{
    buffer_deinit(&survey->text);
    vec_deinit(&survey->code);
    vec_deinit(&survey->mapped);
    vec_deinit(&survey->gaps);
}

static void add_gap(struct survey *survey, uint64_t start, uint64_t end)
{
    if (start < end)
        vec_push(&survey->gaps, (struct address_range){start, end});
}

/* A thread through which /proc shows the process's memory: the first may have ended. */
static pid_t read_maps(struct survey *survey, pid_t pid)
{
    if (file_read(&survey->text, "/proc/%d/maps", pid) && survey->text.size)
        return pid;
    SCOPED_VEC pid_list threads = {0};
    process_list_threads(pid, &threads);
    vec_for(tid, &threads)
        if (file_read(&survey->text, "/proc/%d/maps", *tid) && survey->text.size)
            return *tid;
    return 0;
}

/* `file` gathers the mappings of one file, which follow one another. */
static void end_file(struct survey *survey, struct surveyed_code *file, uint64_t agent_address)
{
    bool is_agent = agent_address >= file->extent.start && agent_address < file->extent.end;
    if (file->report.size && !is_agent)
        vec_push(&survey->code, *file);
    if (file->report.size && strncmp(path_base_name(file->report.path), "ld-", 3) == 0)
        survey->is_static = false;
    *file = (struct surveyed_code){0};
}

bool survey_take(struct survey *survey, pid_t pid, uint64_t agent_address)
{
    pid_t tid = read_maps(survey, pid);
    char program[PATH_MAX] = {0};
    SCOPED_FREE char *link = xformat("/proc/%d/exe", tid);
    if (!tid || readlink(link, program, sizeof program - 1) < 0)
        return false;
    survey->is_static = true;
    uint64_t free_from = LOWEST_ADDRESS;
    struct surveyed_code file = {0};
    struct process_mapping line;
    for (char *text = (char *)buffer_text(&survey->text); process_next_mapping(&text, &line);) {
        vec_push(&survey->mapped, (struct address_range){line.start, line.end});
        add_gap(survey, free_from, MIN(line.start, HIGHEST_ADDRESS) - (strcmp(line.path, "[stack]") ? 0 : GROWTH_ROOM));
        free_from = MAX(free_from, line.end + (strcmp(line.path, "[heap]") ? 0 : GROWTH_ROOM));
        if (line.path[0] != '/')
            continue;
        if (line.inode != file.report.inode ||
            (line.offset == 0 && file.report.size && !line.is_executable && line.start > file.extent.end + 4 * MIB))
            end_file(survey, &file, agent_address);
        file.extent = (struct address_range){file.report.inode ? file.extent.start : line.start, line.end};
        file.report.inode = line.inode;
        if (line.is_executable && !file.report.size) {
            file.report = (struct mapping_report){tid,         line.start, line.end - line.start,
                                                  line.offset, line.path,  .inode = line.inode};
            file.is_program = strcmp(line.path, program) == 0;
        }
    }
    end_file(survey, &file, agent_address);
    return true;
}

uint64_t survey_end_of(const struct survey *survey, uint64_t address)
{
    vec_for(range, &survey->mapped)
        if (address >= range->start && address < range->end)
            return range->end;
    return address;
}

/* Libraries are mapped downwards, each next to the last, so theirs go as far down as they may: another thread could
 * take a nearer place first. Nothing comes below the program. */
uint64_t survey_find_room(const struct survey *survey, const struct surveyed_code *code, uint64_t size)
{
    uint64_t lowest = code->extent.end > REACH ? code->extent.end - REACH : 0;
    uint64_t highest = code->extent.start + REACH;
    uint64_t below = 0;
    uint64_t above = 0;
    vec_for(gap, &survey->gaps) {
        uint64_t start = MAX(gap->start, lowest);
        uint64_t end = MIN(gap->end, highest);
        if (start + size > end)
            continue;
        if (start > code->extent.start)
            above = end - size;
        else if (code->is_program || !below)
            below = code->is_program ? end - size : start;
    }
    return below ? below : above;
}

void survey_occupy(struct survey *survey, struct address_range range)
{
    SCOPED_VEC __typeof__(survey->gaps) old = survey->gaps;
    survey->gaps = (__typeof__(survey->gaps)){0};
    vec_for(gap, &old) {
        add_gap(survey, gap->start, MIN(gap->end, range.start));
        add_gap(survey, MAX(gap->start, range.end), gap->end);
    }
}

void survey_vacate(struct survey *survey, struct address_range range)
{
    survey_occupy(survey, range);
    SCOPED_VEC __typeof__(survey->gaps) old = survey->gaps;
    survey->gaps = (__typeof__(survey->gaps)){0};
    vec_for(gap, &old) {
        if (gap->end < range.start)
            add_gap(survey, gap->start, gap->end);
        else if (gap->start <= range.end)
            range = (struct address_range){MIN(gap->start, range.start), MAX(gap->end, range.end)};
    }
    add_gap(survey, range.start, range.end);
    vec_for(gap, &old)
        if (gap->start > range.end)
            add_gap(survey, gap->start, gap->end);
}
