/* Finds FDEs by address, through the linker's table in .eh_frame_hdr or through an index of our own. */
#include "unwind/fde.h"

enum { HEADER_VERSION = 1, HEADER_ENTRY_SIZE = 8 };

/* A section's FDEs in order of address. */
struct search_table {
    const struct cfi_section *section;
    struct bytes header_entries; /* empty if the index serves instead */
    size_t count;
};

static struct bytes header_entries(const struct cfi_section *section)
{
    struct cursor cursor = cursor_over(section->header.bytes);
    uint8_t version = cursor_u8(&cursor);
    uint8_t frames_encoding = cursor_u8(&cursor);
    uint8_t count_encoding = cursor_u8(&cursor);
    uint8_t entry_encoding = cursor_u8(&cursor);
    if (version != HEADER_VERSION || entry_encoding != (POINTER_FROM_DATA | POINTER_S32))
        return (struct bytes){0};
    cfi_read_pointer(&cursor, section->header.address, frames_encoding, section->address_size);
    uint64_t count = cfi_read_pointer(&cursor, section->header.address, count_encoding, section->address_size);
    return count <= UINT32_MAX ? cursor_bytes(&cursor, count * HEADER_ENTRY_SIZE) : (struct bytes){0};
}

bool cfi_has_search_table(const struct cfi_section *section)
{
    return header_entries(section).size > 0;
}

static struct search_table table_of(const struct cfi_section *section)
{
    struct bytes entries = header_entries(section);
    return (struct search_table){section, entries,
                                 entries.size ? entries.size / HEADER_ENTRY_SIZE : section->index_count};
}

static uint64_t header_address_at(const struct search_table *table, size_t position)
{
    struct cursor cursor = cursor_over(table->header_entries);
    cursor_seek(&cursor, position);
    uint64_t address = table->section->header.address + (uint64_t)(int32_t)cursor_u32(&cursor);
    return table->section->address_size == 4 ? (uint32_t)address : address;
}

static uint64_t table_start(const struct search_table *table, size_t i)
{
    return table->header_entries.size ? header_address_at(table, i * HEADER_ENTRY_SIZE)
                                      : table->section->index[i].start;
}

static uint64_t table_offset(const struct search_table *table, size_t i)
{
    if (!table->header_entries.size)
        return table->section->index[i].offset;
    return header_address_at(table, i * HEADER_ENTRY_SIZE + sizeof(int32_t)) - table->section->frames.address;
}

/* How many FDEs start at or before `address`. */
static size_t table_rank(const struct search_table *table, uint64_t address)
{
    size_t low = 0;
    size_t high = table->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table_start(table, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The last FDE among the first `rank`. An empty function shares its address with the next, in either order. */
static bool table_read_last(const struct search_table *table, size_t rank, struct fde *fde)
{
    for (size_t i = rank; i > 0 && table_start(table, i - 1) == table_start(table, rank - 1); i--)
        if (fde_read(table->section, table_offset(table, i - 1), fde))
            return true;
    return false;
}

bool fde_find(const struct cfi_section *section, struct link_address address, struct fde *fde)
{
    struct search_table table = table_of(section);
    return table_read_last(&table, table_rank(&table, address.value), fde) && address.value - fde->start < fde->size;
}

bool cfi_find_range(const struct cfi_section *section, struct link_address address, struct link_address *start,
                    uint64_t *size)
{
    struct fde fde;
    if (!fde_find(section, address, &fde))
        return false;
    start->value = fde.start;
    *size = fde.size;
    return true;
}

static void sift_down(struct cfi_index_entry *entries, size_t root, size_t count)
{
    struct cfi_index_entry sinking = entries[root];
    for (size_t child = 2 * root + 1; child < count; child = 2 * root + 1) {
        if (child + 1 < count && entries[child + 1].start > entries[child].start)
            child++;
        if (entries[child].start <= sinking.start)
            break;
        entries[root] = entries[child];
        root = child;
    }
    entries[root] = sinking;
}

/* Heapsort, as there is no qsort here and no memory to spare. */
static void sort_by_start(struct cfi_index_entry *entries, size_t count)
{
    for (size_t root = count / 2; root-- > 0;)
        sift_down(entries, root, count);
    while (count > 1) {
        struct cfi_index_entry highest = entries[0];
        entries[0] = entries[--count];
        entries[count] = highest;
        sift_down(entries, 0, count);
    }
}

size_t cfi_build_index(const struct cfi_section *section, struct cfi_index_entry *entries, size_t capacity)
{
    size_t count = 0;
    size_t end = MIN(section->frames.bytes.size, UINT32_MAX);
    for (size_t offset = 0; offset < end; offset = cfi_next_record(section, offset)) {
        struct fde fde;
        if (!fde_read(section, offset, &fde) || fde.size > UINT32_MAX)
            continue;
        if (count < capacity)
            entries[count] = (struct cfi_index_entry){fde.start, (uint32_t)fde.size, (uint32_t)offset};
        count++;
    }
    if (count <= capacity)
        sort_by_start(entries, count);
    return count;
}
