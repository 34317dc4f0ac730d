#include "object/plt.h"

#include "arch/stubs.h"

enum { STUB_ALIGNMENT = 16 };

void plt_table_deinit(struct plt_table *table)
{
    id_map_deinit(&table->by_slot);
    *table = (struct plt_table){0};
}

bool plt_section_holds(const struct elf_file *file, uint64_t address)
{
    const GElf_Shdr *section = elf_file_code_section_at(file, address);
    const char *name = section ? elf_file_section_name(file, section) : "";
    return strncmp(name, ".plt", strlen(".plt")) == 0 || strcmp(name, ".iplt") == 0;
}

static struct elf_relocation relocation_numbered(const struct plt_table *table, size_t number)
{
    return number < table->lazy.count ? elf_relocations_get(&table->lazy, number)
                                      : elf_relocations_get(&table->other, number - table->lazy.count);
}

static void load(struct plt_table *table, const struct elf_file *file)
{
    table->is_loaded = true;
    table->symbols = elf_dynamic_symbols(file);
    table->lazy = elf_plt_relocations(file);
    table->other = elf_other_relocations(file);
    for (uint32_t number = 0; number < table->lazy.count + table->other.count; number++) {
        struct elf_relocation relocation = relocation_numbered(table, number);
        if (relocation.symbol || relocation_is_indirect(file->header.e_machine, relocation.type))
            id_map_set(&table->by_slot, relocation.address, number);
    }
}

static bool find_stub(const struct elf_file *file, uint64_t address, struct plt_stub *stub)
{
    const GElf_Shdr *section = elf_file_code_section_at(file, address);
    uint64_t start = section ? section->sh_addr : address - address % STUB_ALIGNMENT;
    struct plt_code code = {elf_file_bytes_at(file, start), start, file->header.e_machine,
                            elf_dynamic_value(file, DT_PLTGOT)};
    return plt_stub_at(&code, address, stub);
}

bool plt_table_find(struct plt_table *table, const struct elf_file *file, uint64_t address, struct plt_target *target)
{
    struct plt_stub stub;
    if (!find_stub(file, address, &stub))
        return false;
    if (!table->is_loaded)
        load(table, file);
    uint32_t number = stub.has_slot ? id_map_get(&table->by_slot, stub.slot) : stub.relocation;
    if (number == ID_NONE || (!stub.has_slot && number >= table->lazy.count))
        return false;

    struct elf_relocation relocation = relocation_numbered(table, number);
    if (relocation.symbol) {
        *target = (struct plt_target){.name = elf_symbols_get(&table->symbols, relocation.symbol).name};
        return *target->name;
    }
    /* Where relocations have no addends, the slot holds it. */
    struct cursor slot = cursor_over(elf_file_bytes_at(file, relocation.address));
    *target = (struct plt_target){.resolver = relocation.addend ? relocation.addend
                                                                : cursor_unsigned(&slot, file->address_size)};
    return true;
}

struct elf_symbol plt_table_slot(struct plt_table *table, const struct elf_file *file, uint64_t slot)
{
    if (!table->is_loaded)
        load(table, file);
    uint32_t number = id_map_get(&table->by_slot, slot);
    return elf_symbols_get(&table->symbols, number == ID_NONE ? SIZE_MAX : relocation_numbered(table, number).symbol);
}
