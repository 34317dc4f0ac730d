/* A rule is all that the unwinder has learnt about one code address: how to find the caller, and whether a call can
 * return there. Rules are compiled on first use and kept in a cache of fixed size. */
#pragma once

#include "unwind/layout.h"
#include "unwind/walk.h"

enum rule_kind {
    RULE_UNKNOWN,   /* no layout was found */
    RULE_LAYOUT,    /* `layout` comes from call frame information */
    RULE_TRACED,    /* `layout` comes from reading the code */
    RULE_DWARF,     /* the call frame information says more than a layout can, and is run at each use */
    RULE_SIGNAL,    /* the kernel's signal frame */
    RULE_OUTERMOST, /* there is no caller */
};

enum rule_flag {
    RULE_HAS_FDE = 1 << 0,
    RULE_AFTER_CALL = 1 << 1,
    RULE_CALLS_ANYTHING = 1 << 2, /* that call is indirect, or leads to an indirect jump */
    RULE_PLANTED = 1 << 3,        /* a return address that no call pushed */
    RULE_INTERRUPTS = 1 << 4,     /* the caller did not call, but was interrupted */
    RULE_CLONE_RETURN = 1 << 5,   /* outermost in the child */
};

/* What a rule is asked for, besides its address. */
enum rule_variant {
    RULE_IN_CALL = 1 << 0,    /* the address is a return address */
    RULE_IGNORE_CFI = 1 << 1, /* the call frame information has led nowhere */
};

enum answer { ANSWER_NOT_ASKED, ANSWER_NO, ANSWER_YES };

struct rule {
    _Alignas(64) uint64_t pc; /* a link address */
    uint32_t module_id;
    uint8_t variant;
    uint8_t kind;
    uint8_t flags;
    struct frame_layout layout;
    uint64_t function; /* the start of the FDE; without one, the address itself */

    /* Answers that are costly, and are worked out when first needed. */
    uint64_t callee_function; /* the latest that was checked against the call before `pc` */
    uint32_t callee_module_id;
    uint32_t least_distance; /* of the frame pointer; see struct frame_distance */
    uint16_t distance_slack;
    bool has_distance;
    uint8_t callee_fits;   /* enum answer */
    uint8_t starts_thread; /* enum answer */
};

_Static_assert(sizeof(struct rule) == 64, "a rule fills one cache line");

/* Each address has a pair of places. */
struct rule_cache {
    size_t pair_mask;
    struct rule rules[];
};

static inline struct rule *rule_cache_pair(struct rule_cache *cache, uint32_t module_id, uint64_t pc)
{
    return &cache->rules[((pc ^ pc >> 11) + (uint64_t)module_id * 0x9e37) & cache->pair_mask];
}

/* NULL if the rule is not in the cache. */
static inline struct rule *rule_cache_find(struct rule_cache *cache, uint32_t module_id, uint64_t pc, unsigned variant)
{
    struct rule *pair = rule_cache_pair(cache, module_id, pc);
    for (struct rule *rule = pair; rule < pair + 2; rule++)
        if (likely(rule->pc == pc && rule->module_id == module_id && rule->variant == variant))
            return rule;
    return NULL;
}

/* The address by which a rule's code is named and looked up. */
static inline uint64_t rule_site(const struct rule *rule)
{
    return rule->pc - (rule->variant & RULE_IN_CALL && !(rule->flags & RULE_PLANTED));
}

/* The result is valid until the next call. */
struct rule *rule_get(struct rule_cache *cache, struct unwind_module *module, uint64_t pc, unsigned variant);

/* Whether it is already known that the call before `caller` can lead to `callee`. */
static inline bool rule_is_known_to_call(const struct rule *caller, const struct rule *callee)
{
    return caller->flags & RULE_CALLS_ANYTHING ||
           (caller->callee_function == callee->function && caller->callee_module_id == callee->module_id &&
            caller->callee_fits == ANSWER_YES);
}

/* Works that out. `caller` is a rule of `module`. */
bool rule_can_call(struct rule *caller, struct unwind_module *module, const struct rule *callee);
/* Whether the code is that of the ELF entry point, or the first function of a thread. */
bool rule_starts_thread(struct rule *rule, struct unwind_module *module);
