#include "record/control.h"

#include "record/tracer.h"

bool control_owns_signal(int signal)
{
    return signal == SIGNAL_TOGGLE || signal == SIGNAL_MARK || signal == SIGNAL_PAUSE || signal == SIGNAL_RESUME;
}

void control_set_paused(struct control *control, struct recording *recording, struct engine *engine, bool paused,
                        uint64_t time)
{
    if (paused == control->is_paused)
        return;
    if (!control->keeps_engine_paused)
        engine->set_paused(engine, paused);
    if (recording->tracer)
        tracer_set_paused(recording->tracer, paused);
    control->is_paused = paused;
    control->was_ever_paused = true;
    writer_add_fact(recording->writer, (struct fact_row){paused ? FACT_PAUSE : FACT_RESUME, .time = time});
}

void control_obey(struct control *control, struct recording *recording, struct engine *engine, int signal)
{
    uint64_t now = recording_now(recording);
    if (signal == SIGNAL_MARK)
        writer_add_fact(recording->writer, (struct fact_row){FACT_MARK, .time = now, .number = ++control->marks});
    else
        control_set_paused(control, recording, engine,
                           signal == SIGNAL_TOGGLE ? !control->is_paused : signal == SIGNAL_PAUSE, now);
    /* Whoever sent it may read the file next. */
    recording->next_flush = now;
}
