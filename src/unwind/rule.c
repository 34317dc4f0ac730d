#include "unwind/rule.h"

#include "arch/idioms.h"
#include "arch/instruction.h"
#include "unwind/cfi_row.h"
#include "unwind/lookup.h"
#include "unwind/reach.h"
#include "unwind/trace.h"

size_t rule_cache_size(size_t entries)
{
    return _Alignof(struct rule_cache) + sizeof(struct rule_cache) + MAX(entries, 2) * sizeof(struct rule);
}

struct rule_cache *rule_cache_init(void *memory, size_t entries)
{
    size_t padding = (0 - (uintptr_t)memory) % _Alignof(struct rule_cache);
    struct rule_cache *cache = (void *)((uint8_t *)memory + padding);
    cache->pair_mask = MAX(entries, 2) - 2;
    return cache;
}

static bool layout_from_row(const struct cfi_row *row, struct frame_layout *layout)
{
    const struct cfi_rule *pc = &row->registers[ARCH_PC];
    const struct cfi_rule *sp = &row->registers[ARCH_SP];
    bool sp_is_cfa = sp->kind == CFI_SAME || (sp->kind == CFI_IS_OFFSET && sp->offset == 0);
    if (row->cfa_expression.size > 0 || row->cfa_offset != (int32_t)row->cfa_offset || !sp_is_cfa ||
        pc->kind != CFI_AT_OFFSET || pc->offset != -ARCH_WORD_SIZE)
        return false;
    *layout = layout_at((enum arch_register)row->cfa_register, (int32_t)row->cfa_offset);
    for (unsigned i = 0; i < ARCH_PRESERVED_COUNT; i++) {
        const struct cfi_rule *saved = &row->registers[arch_preserved(i)];
        if (saved->kind != CFI_SAME && (saved->kind != CFI_AT_OFFSET || !layout_save(layout, i, saved->offset)))
            return false;
    }
    return true;
}

static enum rule_kind compile_cfi(struct rule *rule, const struct fde *fde)
{
    struct cfi_row row;
    if (!cfi_row_at(fde, (struct link_address){rule_site(rule)}, &row))
        return RULE_UNKNOWN;
    if (row.registers[ARCH_PC].kind == CFI_UNDEFINED)
        return RULE_OUTERMOST;
    return !fde->cie.is_signal_frame && layout_from_row(&row, &rule->layout) ? RULE_LAYOUT : RULE_DWARF;
}

static void note_call(struct rule *rule, const struct unwind_module *module, struct module_range code)
{
    struct preceding_call call = instruction_call_before(code.bytes, rule->pc - code.address);
    if (call.indirect)
        rule->flags |= RULE_AFTER_CALL | RULE_CALLS_ANYTHING;
    else if (call.direct && module_code_at(module, rule->pc + (uint64_t)call.offset).bytes.size > 0)
        rule->flags |= RULE_AFTER_CALL;
}

static enum rule_kind compile_idiom(struct rule *rule, struct bytes code, uint64_t position)
{
    bool is_signal_return = idiom_is_signal_return(code, position);
    if (is_signal_return || idiom_is_stack_base(code, position)) {
        if (is_signal_return || !(rule->flags & RULE_AFTER_CALL))
            rule->flags = RULE_PLANTED;
        return is_signal_return ? RULE_SIGNAL : RULE_OUTERMOST;
    }
    return idiom_is_on_system_stack(code, position) ? RULE_OUTERMOST : RULE_UNKNOWN;
}

static void note_function(struct rule *rule, const struct fde *fde, struct module_range code)
{
    rule->function = fde->start;
    rule->flags |= RULE_HAS_FDE;
    if (fde->cie.is_signal_frame || idiom_is_injected_function(code.bytes, fde->start - code.address))
        rule->flags |= RULE_INTERRUPTS;
}

static void compile(struct rule *rule, struct unwind_module *module)
{
    bool in_call = rule->variant & RULE_IN_CALL;
    uint64_t site = rule_site(rule);
    struct module_range code = module_code_at(module, site);
    uint64_t position = rule->pc - code.address;
    rule->function = site;
    if (in_call)
        note_call(rule, module, code);
    rule->kind = compile_idiom(rule, code.bytes, position);
    if (rule->kind != RULE_UNKNOWN && !(rule->flags & RULE_AFTER_CALL))
        return;

    struct fde fde;
    if (module_find_fde(module, site, &fde)) {
        note_function(rule, &fde, code);
        if (rule->kind == RULE_UNKNOWN && !(rule->variant & RULE_IGNORE_CFI))
            rule->kind = compile_cfi(rule, &fde);
        /* Trampolines that say what they are need no call before them. */
        if (in_call && !(rule->flags & RULE_AFTER_CALL) && fde.cie.is_signal_frame)
            rule->flags |= RULE_CALLS_ANYTHING | RULE_AFTER_CALL;
    }
    if (rule->kind != RULE_UNKNOWN)
        return;
    if (!in_call && idiom_is_clone_return(code.bytes, position))
        rule->flags |= RULE_CLONE_RETURN;
    if (trace_layout(code.bytes, position, in_call, &rule->layout) >= (in_call ? TRACE_FRAME_POINTER : TRACE_JUMP))
        rule->kind = RULE_TRACED;
}

struct rule *rule_get(struct rule_cache *cache, struct unwind_module *module, uint64_t pc, unsigned variant)
{
    struct rule *rule = rule_cache_find(cache, module->id, pc, variant);
    if (rule)
        return rule;
    rule = rule_cache_pair(cache, module->id, pc);
    /* Most places where a thread was interrupted are never seen again, so they do not push out a call's rule. */
    if (variant & RULE_IN_CALL || !(rule->variant & RULE_IN_CALL))
        rule[1] = rule[0];
    else
        rule++;
    *rule = (struct rule){.pc = pc, .module_id = module->id, .variant = (uint8_t)variant};
    compile(rule, module);
    return rule;
}

static enum reach reach_of_call(const struct rule *caller, struct unwind_module *module, const struct rule *callee)
{
    struct module_range code = module_code_at(module, rule_site(caller));
    struct preceding_call call = instruction_call_before(code.bytes, caller->pc - code.address);
    struct link_address target = {caller->pc + (uint64_t)call.offset};
    if (callee->module_id != module->id)
        return code_reach(module, target, REACH_OUTSIDE);
    if (target.value == callee->function)
        return REACH_YES;
    return code_reach(module, target, (struct link_address){rule_site(callee)});
}

bool rule_can_call(struct rule *caller, struct unwind_module *module, const struct rule *callee)
{
    if (!(caller->flags & RULE_AFTER_CALL))
        return false;
    if (caller->flags & RULE_CALLS_ANYTHING)
        return true;
    if (caller->callee_fits == ANSWER_NOT_ASKED || caller->callee_function != callee->function ||
        caller->callee_module_id != callee->module_id) {
        enum reach reach = reach_of_call(caller, module, callee);
        if (reach == REACH_ANYWHERE)
            caller->flags |= RULE_CALLS_ANYTHING;
        caller->callee_function = callee->function;
        caller->callee_module_id = callee->module_id;
        caller->callee_fits = reach == REACH_NO ? ANSWER_NO : ANSWER_YES;
    }
    return caller->callee_fits == ANSWER_YES;
}

bool rule_starts_thread(struct rule *rule, struct unwind_module *module)
{
    if (rule->starts_thread == ANSWER_NOT_ASKED) {
        struct link_address site = {rule_site(rule)};
        struct module_range code = module_code_at(module, site.value);
        bool starts = idiom_is_thread_exit(code.bytes, rule->pc - code.address) ||
                      (module->entry && code_reach(module, (struct link_address){module->entry}, site) == REACH_YES);
        rule->starts_thread = starts ? ANSWER_YES : ANSWER_NO;
    }
    return rule->starts_thread == ANSWER_YES;
}
