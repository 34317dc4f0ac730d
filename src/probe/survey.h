/* What a process has mapped where, at one moment. */
#pragma once

#include "ingest/mapped_file.h"
#include "probe/plan.h"

struct surveyed_code {
    struct mapping_report report; /* of its first executable mapping */
    struct address_range extent;  /* of all that is mapped of the file there */
    bool is_program;
};

/* A zeroed one is empty. */
struct survey {
    struct buffer text;
    VEC(struct surveyed_code) code; /* files, but not the agent */
    VEC(struct address_range) mapped;
    VEC(struct address_range) gaps; /* that may be used, in rising order */
    bool is_static;
};

/* Returns false if the process has gone. */
bool survey_take(struct survey *survey, pid_t pid, uint64_t agent_address);
void survey_deinit(struct survey *survey);

/* The end of the mapping that holds `address`, or `address`. */
uint64_t survey_end_of(const struct survey *survey, uint64_t address);
/* A free place within reach of a jump from all of the code, or 0. */
uint64_t survey_find_room(const struct survey *survey, const struct surveyed_code *code, uint64_t size);
/* Takes a range out of the gaps, or gives one back. */
void survey_occupy(struct survey *survey, struct address_range range);
void survey_vacate(struct survey *survey, struct address_range range);
