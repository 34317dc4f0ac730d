/* A table of typed cells: what every view produces, and every renderer prints. */
#pragma once

#include <stdbool.h>

#include "base/clock.h"
#include "util/arena.h"
#include "util/buffer.h"

enum cell_type {
    CELL_UNKNOWN, /* null; "n/a" in text */
    CELL_NONE,    /* null, as a marker's object is; blank in text */
    CELL_TEXT,
    CELL_FUNCTION, /* text that may be shortened as a function's name */
    CELL_COMMAND,  /* text that may lose the folder of its first word */
    CELL_PATH,     /* text that may lose its outer folders */
    CELL_LIST,     /* `number` texts, one after the other, each ended by a NUL */
    CELL_NUMBERS,  /* likewise, and each is a number */
    CELL_TRUTH,
    CELL_NUMBER,
    CELL_AMOUNT, /* a number in the unit `text` */
};

/* Its text is borrowed, and may hold any bytes. */
struct cell {
    enum cell_type type;
    uint64_t number;
    const char *text;
};

enum column_style {
    STYLE_PLAIN,
    STYLE_FAINT,            /* of less interest, and the first to give way */
    STYLE_WRAPPED,          /* the last column only: it goes on over more lines, and is never cut */
    STYLE_SHARE,            /* an amount as a percentage of the table's `whole` */
    STYLE_SHARE_AND_AMOUNT, /* both */
};

/* A list of these ends with one that has no key. The other fields concern only text. */
struct table_column {
    const char *key;
    const char *title; /* NULL to leave the column out */
    uint8_t position;  /* their order; if the last is text, it gets the width that is left */
    enum column_style style;
};

enum { TABLE_MAX_WIDTH = 24 };

struct table {
    const char *name; /* its key in JSON */
    struct table_column columns[TABLE_MAX_WIDTH];
    size_t width; /* the number of columns */
    size_t limit;
    size_t left_out; /* rows */
    uint64_t whole;
    VEC(struct cell) cells;
    /* For text. Each row has a prefix to its last column, or none has. The footnote may be NULL. */
    VEC(const char *) prefixes;
    const char *footnote;
    struct arena arena;
};

/* It takes up to `limit` rows, and counts those beyond. */
void table_init(struct table *table, const char *name, const struct table_column *columns, size_t limit);
void table_deinit(struct table *table);
/* `cells` has one for each column. */
void table_add_row(struct table *table, const struct cell *cells);
/* A copy that lives as long as the table. NULL gives NULL. */
const char *table_keep(struct table *table, const char *text);

static inline size_t table_row_count(const struct table *table)
{
    return table->width ? table->cells.count / table->width : 0;
}

static inline const struct cell *table_row(const struct table *table, size_t row)
{
    return &table->cells.items[row * table->width];
}

/* Unknown if `text` is NULL. */
static inline struct cell text_cell(const char *text)
{
    return (struct cell){text ? CELL_TEXT : CELL_UNKNOWN, 0, text};
}

static inline struct cell optional_text_cell(const char *text)
{
    return (struct cell){text ? CELL_TEXT : CELL_NONE, 0, text};
}

static inline struct cell function_cell(const char *name)
{
    return (struct cell){CELL_FUNCTION, 0, name};
}

static inline struct cell command_cell(const char *command)
{
    return (struct cell){command ? CELL_COMMAND : CELL_UNKNOWN, 0, command};
}

static inline struct cell path_cell(const char *path)
{
    return (struct cell){CELL_PATH, 0, path};
}

static inline struct cell truth_cell(bool truth)
{
    return (struct cell){CELL_TRUTH, truth, truth ? "true" : "false"};
}

static inline struct cell number_cell(uint64_t number)
{
    return (struct cell){CELL_NUMBER, number};
}

static inline struct cell amount_cell(uint64_t number, const char *unit)
{
    return (struct cell){CELL_AMOUNT, number, unit};
}

static inline struct cell cell_if_known(bool is_known, struct cell cell)
{
    return is_known ? cell : (struct cell){CELL_UNKNOWN};
}

static inline struct cell time_cell(uint64_t time)
{
    return cell_if_known(time != TIME_NEVER, amount_cell(time, "ns"));
}

/* `date` is in nanoseconds since 1970, or 0 if it is not known. */
struct cell date_cell(struct arena *arena, uint64_t date);

static inline bool cell_is_numeric(const struct cell *cell)
{
    return cell->type == CELL_NUMBER || cell->type == CELL_AMOUNT;
}

/* Appends the cell as people read it, safe for a terminal. */
void cell_append_text(struct buffer *out, const struct cell *cell);
