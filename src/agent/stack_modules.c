/* The code that the agent can unwind, as the recorder has described it. One thread changes the table at a time, while
 * others may be reading it. */
#include <errno.h>

#include "agent/stack.h"

enum { MAX_MODULES = 4096 };

struct loaded_module {
    _Atomic uint64_t end; /* of its code; 0 in a free entry */
    uint64_t start;
    uint64_t bias;
    uint64_t mapping;
    struct unwind_module module;
};

_Atomic uint64_t modules_generation = 1;
static struct loaded_module *modules;
static _Atomic size_t module_count;

static struct module_range range_in_memory(uint64_t bias, struct wire_range range)
{
    return (struct module_range){{(const uint8_t *)(bias + range.address), range.size}, range.address};
}

/* A library may have been unloaded since the recorder saw it. */
static bool is_mapped(struct module_range range)
{
    uint64_t start = (uint64_t)range.bytes.data;
    return !range.bytes.size || (kernel_can_read(start) && kernel_can_read(start + range.bytes.size - 1));
}

/* Static programs come without a search table. The index is never freed, since a thread may be reading it. */
static void index_frames(struct cfi_section *section)
{
    if (section->header.bytes.size || !section->frames.bytes.size || !is_mapped(section->frames))
        return;
    size_t count = cfi_build_index(section, NULL, 0);
    struct cfi_index_entry *index = count ? kernel_allocate(count * sizeof *index) : NULL;
    if (index && cfi_build_index(section, index, count) == count) {
        section->index = index;
        section->index_count = count;
    }
}

static long add(const struct wire_module *described)
{
    size_t at = 0;
    while (at < module_count && modules[at].end)
        at++;
    if (at == MAX_MODULES)
        return 0;
    struct loaded_module *loaded = &modules[at];
    uint64_t bias = loaded->bias = described->bias;
    loaded->start = bias + described->code[0].address;
    loaded->mapping = described->mapping;
    loaded->module = (struct unwind_module){
        .id = (uint32_t)modules_generation,
        .eh_frame = {range_in_memory(bias, described->frames), range_in_memory(bias, described->frames_header),
                     .address_size = ARCH_WORD_SIZE},
        .entry = described->entry,
    };
    uint64_t end = 0;
    for (size_t i = 0; i < WIRE_CODE_SEGMENTS && described->code[i].size; i++) {
        loaded->module.code[i] = range_in_memory(bias, described->code[i]);
        end = bias + described->code[i].address + described->code[i].size;
    }
    index_frames(&loaded->module.eh_frame);
    loaded->end = end;
    module_count = MAX(module_count, at + 1);
    modules_generation++;
    return 0;
}

/* A preloaded agent has frames of its own on the stack, as in pthread_create. */
static void add_self(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)agent_probes.code_start;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(agent_probes.code_start + header->e_phoff);
    struct wire_module self = {1, agent_probes.code_start};
    for (const Elf64_Phdr *segment = segments; segment < segments + header->e_phnum; segment++) {
        struct wire_range range = {segment->p_vaddr, segment->p_filesz};
        if (segment->p_type == PT_GNU_EH_FRAME)
            self.frames_header = range;
        else if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            self.code[0] = range;
    }
    /* The header's second word is the distance to the frames, which end with a record of length 0. */
    const int32_t *words = (const int32_t *)(self.bias + self.frames_header.address);
    self.frames.address = self.frames_header.address + sizeof *words + (uint64_t)words[1];
    for (const Elf64_Phdr *segment = segments; segment < segments + header->e_phnum; segment++)
        if (segment->p_type == PT_LOAD && self.frames.address - segment->p_vaddr < segment->p_filesz)
            self.frames.size = segment->p_vaddr + segment->p_filesz - self.frames.address;
    add(&self);
}

long modules_add(const struct wire_module *module)
{
    if (!modules) {
        if (!(modules = kernel_allocate(MAX_MODULES * sizeof *modules)))
            return -ENOMEM;
        add_self();
    }
    for (size_t i = 0; i < module_count; i++)
        if (modules[i].end && modules[i].start == module->bias + module->code[0].address)
            modules[i].end = 0;
    return add(module);
}

void modules_drop(uint64_t mapping)
{
    for (size_t i = 1; i < module_count; i++)
        if (!mapping || modules[i].mapping == mapping)
            modules[i].end = 0;
    modules_generation++;
}

bool modules_find_code(void *unused, struct run_address address, struct code_region *region)
{
    (void)unused;
    for (size_t i = 0; i < module_count; i++) {
        struct loaded_module *loaded = &modules[i];
        uint64_t end = loaded->end;
        if (address.value < end && address.value >= loaded->start) {
            *region = (struct code_region){loaded->start, end, loaded->bias, &loaded->module};
            return is_mapped(loaded->module.eh_frame.header) && is_mapped(loaded->module.eh_frame.frames);
        }
    }
    return false;
}
