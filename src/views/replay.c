#include "views/replay.h"

#include <inttypes.h>

#include "os/file.h"
#include "query/facts.h"
#include "query/frames.h"
#include "util/function_name.h"
#include "util/text.h"
#include "views/call_values.h"
#include "views/format.h"
#include "views/printer.h"

/* Deeper calls start at the margin again, with their depth in front. */
enum { INDENTED_LEVELS = 32 };

struct frame_label {
    const char *name;
    const char *object;
    const char *short_name; /* safe for a terminal */
};

struct listing {
    struct replay_output output;
    const struct experiment *experiment;
    struct printer printer;
    struct document document;
    struct frame_label *labels; /* by frame; each is made when it is first needed */
    struct buffer line;
    struct buffer result;
    size_t count;
    uint32_t thread;
    bool is_cut;
};

static void listing_deinit(struct listing *self)
{
    printer_deinit(&self->printer);
    document_deinit(&self->document);
    free(self->labels);
    buffer_deinit(&self->line);
    buffer_deinit(&self->result);
}

static const struct frame_label *label_of(struct listing *self, uint32_t frame)
{
    struct frame_label *label = &self->labels[frame];
    if (label->name)
        return label;
    SCOPED(buffer_deinit) struct buffer scratch = {0};
    SCOPED(buffer_deinit) struct buffer printable = {0};
    struct function_identity function = frame_level_function(self->experiment, frame, 0, &scratch);
    label->name = document_keep(&self->document, function.name);
    label->object = function.object_kind == OBJECT_MARKER ? NULL : path_base_name(function.object_path);
    text_append_printable(&printable,
                          text_bytes(function_name_in_form(&scratch, label->name, NAME_WITHOUT_PARAMETERS)));
    label->short_name = document_keep(&self->document, buffer_text(&printable));
    return label;
}

/* NULL while it is not known. */
static const char *end_of(const struct replayed_call *call)
{
    if (call->event == REPLAY_ENTER)
        return NULL;
    if (call->entry == ENTRY_UNTIMED)
        return "untimed";
    switch (call->end) {
    case STEP_LEFT:
        return "left";
    case STEP_UNFINISHED:
        return "unfinished";
    case STEP_REPLACED:
        return "replaced";
    default:
        return "returned";
    }
}

static void print_thread_heading(struct listing *self)
{
    const struct experiment *experiment = self->experiment;
    const struct experiment_thread *thread = &experiment->threads.items[self->thread];
    const struct experiment_process *process = &experiment->processes.items[thread->process];
    const char *program = experiment->programs.items[process->program].name;
    SCOPED(buffer_deinit) struct buffer text = {0};
    buffer_format(&text, *thread->name ? "Thread %" PRIu32 " (%s)" : "Thread %" PRIu32 "%s", thread->tid, thread->name);
    buffer_format(&text, *program ? " of process %" PRIu32 " (%s)" : " of process %" PRIu32 "%s", process->pid,
                  program);
    if (self->count)
        printer_end_line(&self->printer);
    printer_paragraph(&self->printer, INK_BOLD, 0, buffer_text(&text));
    printer_write(&self->printer, INK_BOLD, text_bytes("     Start (s)  Duration  Call"));
    printer_end_line(&self->printer);
}

static void append_times(struct buffer *line, const struct replayed_call *call)
{
    char start[sizeof "18446744073.709551615"] = "";
    if (call->event != REPLAY_EXIT)
        snprintf(start, sizeof start, "%" PRIu64 ".%09" PRIu64, call->start / SECOND, call->start % SECOND);
    struct formatted duration =
        call->duration == TIME_NEVER ? (struct formatted){""} : format_amount(call->duration, "ns");
    buffer_format(line, "%14s  %8s  %*s", start, duration.text, (int)(call->depth % INDENTED_LEVELS * 2), "");
    if (call->depth >= INDENTED_LEVELS)
        buffer_format(line, "[%zu] ", call->depth);
}

static void print_text(struct listing *self, const struct replayed_call *call)
{
    if (!self->count || call->thread != self->thread) {
        self->thread = call->thread;
        print_thread_heading(self);
    }
    struct buffer *line = &self->line;
    line->size = 0;
    append_times(line, call);
    buffer_append_text(line, call->event == REPLAY_EXIT ? "} " : "");
    buffer_append_text(line, label_of(self, call->frame)->short_name);
    if (call->event != REPLAY_EXIT) {
        buffer_append_byte(line, '(');
        call_values_append(line, call->arguments, text_bytes(", "));
        buffer_append_text(line, call->event == REPLAY_ENTER ? ") {" : ")");
    }
    buffer_append_text(line, call->result.size ? " = " : "");
    call_values_append(line, call->result, text_bytes(""));
    if (call->entry == ENTRY_TAIL && call->event != REPLAY_EXIT)
        buffer_append_text(line, "  [tail call]");
    if (end_of(call) && (call->end != STEP_RETURNED || call->entry == ENTRY_UNTIMED))
        buffer_format(line, "  [%s]", end_of(call));
    buffer_append_byte(line, '\n');
    fwrite(line->data, 1, line->size, self->output.out);
}

static const struct table_column COLUMNS[] = {
    {"event"},    {"pid"},       {"tid"},    {"depth"}, {"function"}, {"object"}, {"start"},
    {"duration"}, {"arguments"}, {"result"}, {"tail"},  {"end"},      {0},
};

static void print_row(struct listing *self, const struct replayed_call *call)
{
    static const char *const EVENTS[] = {[REPLAY_CALL] = "call", [REPLAY_ENTER] = "enter", [REPLAY_EXIT] = "exit"};
    static const struct bytes NUL = {(const uint8_t *)"", 1};
    const struct experiment_thread *thread = &self->experiment->threads.items[call->thread];
    const struct frame_label *label = label_of(self, call->frame);
    self->line.size = self->result.size = 0;
    size_t argument_count = call_values_append(&self->line, call->arguments, NUL);
    bool has_result = call_values_append(&self->result, call->result, NUL);
    const struct cell cells[] = {
        text_cell(EVENTS[call->event]),
        number_cell(self->experiment->processes.items[thread->process].pid),
        number_cell(thread->tid),
        number_cell(call->depth),
        function_cell(label->name),
        optional_text_cell(label->object),
        time_cell(call->start),
        time_cell(call->duration),
        {CELL_LIST, argument_count, buffer_text(&self->line)},
        text_cell(has_result ? buffer_text(&self->result) : NULL),
        truth_cell(call->entry == ENTRY_TAIL),
        text_cell(end_of(call)),
    };
    if (self->output.format == FORMAT_JSON)
        render_json_row(self->output.out, self->document.tables, cells, self->count == 0);
    else
        render_csv_row(self->output.out, self->document.tables, cells);
}

static bool print_call(void *context, const struct replayed_call *call)
{
    struct listing *self = context;
    self->is_cut = self->count == self->output.limit;
    if (self->is_cut)
        return false;
    if (self->output.format == FORMAT_TEXT)
        print_text(self, call);
    else
        print_row(self, call);
    self->count++;
    return !ferror(self->output.out);
}

static void print_start(struct listing *self)
{
    struct document *document = &self->document;
    vec_push(&document->facts,
             (struct document_fact){"status", NULL, text_cell(experiment_status_name(self->experiment->status))});
    vec_for(warning, &self->experiment->warnings)
        vec_push(&document->warnings, *warning);
    document_add_table(document, "rows", COLUMNS, UNLIMITED);
    if (self->output.format == FORMAT_TEXT)
        render_text(self->output.out, document, self->output.screen);
    else if (self->output.format == FORMAT_JSON)
        render_json_start(self->output.out, document);
    else
        render_csv(self->output.out, document);
}

struct error *replay_print(struct replay *replay, const struct experiment *experiment, struct replay_output output)
{
    SCOPED(listing_deinit) struct listing self = {output, experiment, {output.out, output.screen}};
    self.labels = xcalloc(experiment->frames.count, sizeof *self.labels);
    print_start(&self);
    TRY(replay_run(replay, print_call, &self));
    if (output.format == FORMAT_JSON)
        render_json_end(output.out);
    else if (output.format == FORMAT_TEXT && self.is_cut)
        printer_paragraph(&self.printer, INK_FAINT, 0, "More follows. --limit N shows N lines, and --limit 0 all.");
    else if (output.format == FORMAT_TEXT && !self.count)
        printer_paragraph(&self.printer, INK_PLAIN, 0, "There are no calls to show.");
    return NULL;
}
