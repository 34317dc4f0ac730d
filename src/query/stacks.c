#include "query/stacks.h"

#include "os/file.h"
#include "query/frames.h"

/* The merging of one experiment. */
struct pass {
    struct stack_merger *merger;
    const struct experiment *experiment;
    struct id_map known;   /* a level's key -> function */
    uint32_t *first_level; /* by frame: its place in `levels` plus one, once it has been met */
    VEC(uint32_t) levels;  /* functions */
    struct buffer scratch;
};

void stack_merger_deinit(struct stack_merger *merger)
{
    id_map_deinit(&merger->places);
    id_map_deinit(&merger->functions);
}

uint32_t stack_merger_function(struct stack_merger *merger, struct function_identity identity)
{
    struct profile *profile = merger->profile;
    struct string_pool *strings = &profile->strings;
    uint32_t name = string_pool_intern(strings, text_bytes(identity.name));
    uint32_t file = string_pool_intern(strings, text_bytes(identity.file));
    uint32_t path = string_pool_intern(strings, text_bytes(identity.object_path));
    uint32_t place = id_map_intern(&merger->places, id_pair(path, file), (uint32_t)merger->places.count);
    uint32_t id = id_map_intern(&merger->functions, id_pair(place, name), (uint32_t)profile->functions.count);
    if (id < profile->functions.count)
        return id;

    struct profile_function function = {.name = string_pool_text(strings, name),
                                        .file = *identity.file ? string_pool_text(strings, file) : NULL,
                                        .object_path = string_pool_text(strings, path),
                                        .object_kind = identity.object_kind};
    if (identity.object_kind != OBJECT_MARKER)
        function.object = path_base_name(function.object_path);
    vec_push(&profile->functions, function);
    return id;
}

static uint32_t function_of_level(struct pass *pass, uint32_t frame, uint32_t level)
{
    uint64_t key = frame_level_key(pass->experiment, frame, level);
    uint32_t function = id_map_get(&pass->known, key);
    if (function != ID_NONE)
        return function;
    struct function_identity identity = frame_level_function(pass->experiment, frame, level, &pass->scratch);
    if (pass->merger->detail == PROFILE_OBJECTS) {
        identity.name = identity.object_path;
        identity.file = "";
    }
    function = stack_merger_function(pass->merger, identity);
    id_map_set(&pass->known, key, function);
    return function;
}

/* The functions of the frame's levels, valid until the next call. */
static const uint32_t *functions_of_frame(struct pass *pass, uint32_t frame)
{
    if (!pass->first_level[frame]) {
        pass->first_level[frame] = (uint32_t)pass->levels.count + 1;
        for (uint32_t level = 0; level < frame_level_count(pass->experiment, frame); level++)
            vec_push(&pass->levels, function_of_level(pass, frame, level));
    }
    return pass->levels.items + pass->first_level[frame] - 1;
}

/* Returns the node that is reached by calling `frame` from `node`. */
static uint32_t descend(struct pass *pass, uint32_t node, uint32_t frame)
{
    struct profile *profile = pass->merger->profile;
    const uint32_t *functions = functions_of_frame(pass, frame);
    for (uint32_t level = 0; level < frame_level_count(pass->experiment, frame); level++) {
        uint32_t function = functions[level];
        /* A run of kernel frames without names is one [kernel], not a recursion. */
        bool repeats_marker = profile->tree.nodes.items[node].function == function &&
                              profile->functions.items[function].object_kind == OBJECT_MARKER;
        if (!repeats_marker)
            node = call_tree_child(&profile->tree, node, function);
    }
    return node;
}

/* The stacks that have a value, and those that they are built on. */
static bool *find_used_stacks(const struct experiment *experiment, const uint64_t *values)
{
    bool *is_used = xcalloc(experiment->stacks.count, sizeof *is_used);
    for (size_t i = experiment->stacks.count; i-- > 0;) {
        is_used[i] |= values[i] != 0;
        if (experiment->stacks.items[i].parent)
            is_used[experiment->stacks.items[i].parent] |= is_used[i];
    }
    return is_used;
}

static uint32_t hidden_node(struct stack_merger *merger)
{
    struct function_identity marker = {MARKER_HIDDEN, "", MARKER_HIDDEN, OBJECT_MARKER};
    return call_tree_child(&merger->profile->tree, CALL_TREE_ROOT, stack_merger_function(merger, marker));
}

void stack_merger_add(struct stack_merger *merger, const struct experiment *experiment, const uint64_t *values,
                      const bool *hidden_objects)
{
    SCOPED_FREE uint32_t *first_level = xcalloc(experiment->frames.count, sizeof *first_level);
    struct pass pass = {merger, experiment, .first_level = first_level};
    vec_reserve(&merger->profile->tree.nodes, experiment->stacks.count);
    SCOPED_FREE bool *is_used = find_used_stacks(experiment, values);
    SCOPED_FREE uint32_t *nodes = xcalloc(experiment->stacks.count, sizeof *nodes);
    /* Stack 0 is merged like any other: its frame is the blank one, whose object is the marker [unknown]. */
    for (size_t i = 0; i < experiment->stacks.count; i++) {
        if (!is_used[i])
            continue;
        const struct stack_row *stack = &experiment->stacks.items[i];
        nodes[i] = stack->parent ? nodes[stack->parent] : CALL_TREE_ROOT;
        if (!hidden_objects[experiment->frames.items[stack->frame].object])
            nodes[i] = descend(&pass, nodes[i], stack->frame);
        if (values[i]) {
            uint32_t node = nodes[i] == CALL_TREE_ROOT ? hidden_node(merger) : nodes[i];
            merger->profile->tree.nodes.items[node].self += values[i];
        }
    }
    id_map_deinit(&pass.known);
    vec_deinit(&pass.levels);
    buffer_deinit(&pass.scratch);
}

void stack_merger_finish(struct stack_merger *merger)
{
    struct profile *profile = merger->profile;
    SCOPED_FREE const char **names = profile_function_names(profile);
    call_tree_finish(&profile->tree, names);
    for (uint32_t i = 1; i < profile->tree.nodes.count; i++)
        cost_add_node(&profile->functions.items[profile->tree.nodes.items[i].function].cost, &profile->tree, i);
}
