#include "query/replay_thread.h"

void thread_replay_deinit(struct thread_replay *replay)
{
    vec_deinit(&replay->frames);
    buffer_deinit(&replay->arguments);
    buffer_deinit(&replay->result);
}

static void tell(struct thread_replay *replay, size_t index, enum replay_event event)
{
    const struct replay_frame *frame = &replay->frames.items[index];
    if (!frame->is_visible || replay->is_stopped)
        return;
    struct replayed_call call = frame->call;
    call.event = event;
    if (call.arguments.size)
        call.arguments.data = replay->arguments.data + frame->first_argument;
    if (event == REPLAY_ENTER)
        call.duration = TIME_NEVER;
    else
        call.result = buffer_bytes(&replay->result);
    replay->is_stopped = !replay->sink(replay->context, &call);
}

static bool passes(const struct thread_replay *replay, const struct replay_frame *frame)
{
    struct span span = {frame->call.start, frame->call.duration == TIME_NEVER ? 0 : frame->call.duration};
    return frame->is_visible && span.duration >= replay->query.min_time &&
           scope_touches(&replay->selection->scope, (struct task_id){LEVEL_THREAD, replay->thread}, span);
}

static void tell_ended_calls(struct thread_replay *replay)
{
    while (replay->frames.count > replay->open_count) {
        size_t last = replay->frames.count - 1;
        if (last < replay->told_count) {
            tell(replay, last, REPLAY_EXIT);
            replay->told_count = last;
        } else if (passes(replay, &replay->frames.items[last])) {
            while (replay->told_count < last)
                tell(replay, replay->told_count++, REPLAY_ENTER);
            tell(replay, last, REPLAY_CALL);
        }
        replay->arguments.size = replay->frames.items[last].first_argument;
        replay->frames.count--;
    }
    replay->result.size = 0;
}

static void enter(struct thread_replay *replay, uint32_t frame, enum call_entry entry)
{
    tell_ended_calls(replay);
    const struct selection *selection = replay->selection;
    struct replay_frame caller = replay->frames.count ? *vec_last(&replay->frames) : (struct replay_frame){0};
    size_t depth = caller.callee_depth;
    bool is_in_focus = !selection->frames || selection->frames[frame] || caller.is_in_focus;
    bool is_visible = is_in_focus && depth < replay->query.max_depth &&
                      !selection->hidden_objects[replay->experiment->frames.items[frame].object];
    struct replayed_call call = {REPLAY_CALL, replay->thread, frame,        depth,
                                 entry,       STEP_RETURNED,  replay->time, TIME_NEVER};
    vec_push(&replay->frames,
             (struct replay_frame){call, replay->arguments.size, depth + is_visible, is_in_focus, is_visible});
    replay->open_count += entry != ENTRY_UNTIMED;
}

static void leave(struct thread_replay *replay, enum call_step how)
{
    /* A chain of tail calls has one result, which follows its last exit. */
    const struct replay_frame *callee = replay->frames.items + replay->open_count;
    bool goes_on_with_chain = replay->open_count < replay->frames.count && callee->call.entry == ENTRY_TAIL &&
                              callee->call.end == STEP_RETURNED && !replay->result.size;
    if (!goes_on_with_chain)
        tell_ended_calls(replay);
    struct replayed_call *call = &replay->frames.items[--replay->open_count].call;
    call->end = how;
    call->duration = replay->time - call->start;
}

static void take_value(struct thread_replay *replay, struct cursor *values)
{
    struct call_value value = call_value_read(values);
    if (values->failed || !replay->frames.count)
        return;
    if (value.place == PLACE_OF_RESULT) {
        replay->result.size = 0;
        call_value_append(&replay->result, &value);
        return;
    }
    struct replay_frame *frame = vec_last(&replay->frames);
    call_value_append(&replay->arguments, &value);
    frame->call.arguments.size = replay->arguments.size - frame->first_argument;
}

bool thread_replay_take(struct thread_replay *replay, const struct calls_row *row)
{
    struct step_reader reader = step_reader_over(row, replay->time, replay->experiment->frames.count);
    for (uint64_t step; !replay->is_stopped && step_reader_next(&reader, replay->open_count, &step);) {
        replay->time = reader.time;
        if (step & ENTRY_MASK)
            enter(replay, (uint32_t)(step >> ENTRY_BITS), step & ENTRY_MASK);
        else if (step == STEP_VALUE)
            take_value(replay, &reader.values);
        else
            leave(replay, (enum call_step)step);
    }
    replay->end = reader.end;
    return !step_reader_failed(&reader);
}

void thread_replay_finish(struct thread_replay *replay)
{
    replay->time = replay->end;
    while (replay->open_count)
        leave(replay, STEP_UNFINISHED);
    tell_ended_calls(replay);
}
