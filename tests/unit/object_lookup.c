/* object_lookup FILE: prints what a symbolizer says of each link address on stdin, for tests to compare.
 *
 * Each answer is a line "FUNCTION\tFILE\tLINE\tDECLARED_FILE\tDECLARED_LINE" for each level, outermost first, and then
 * an empty line. Warnings go to stderr. */
#include <stdio.h>

#include "object/object_private.h"
#include "object/symbolizer.h"

static struct object_offset offset_of(const struct object *object, uint64_t address)
{
    vec_for(segment, &object->file->segments)
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return (struct object_offset){address - segment->p_vaddr + segment->p_offset};
    return (struct object_offset){address};
}

static void print_answer(struct source_frames frames)
{
    for (const struct source_frame *frame = frames.items; frame < frames.items + frames.count; frame++)
        printf("%s\t%s\t%u\t%s\t%u\n", frame->function, frame->file ? frame->file : "", frame->line,
               frame->declared_file ? frame->declared_file : "", frame->declared_line);
    putchar('\n');
}

int main(int count, char **words)
{
    if (count != 2)
        return 1;
    SCOPED(object_release) struct object *object = NULL;
    SCOPED(error_release)
    struct error *err = object_open(words[1], &object);
    if (err) {
        fprintf(stderr, "%s\n", error_message(err));
        return 2;
    }
    SCOPED(symbolizer_release) struct symbolizer *symbolizer = symbolizer_create(object);
    for (char line[32]; fgets(line, sizeof line, stdin);)
        print_answer(symbolizer_lookup(symbolizer, offset_of(object, strtoull(line, NULL, 16))));
    for (struct error *warning; (warning = symbolizer_take_warning(symbolizer)); error_destroy(warning))
        fprintf(stderr, "%s\n", error_message(warning));
    return 0;
}
