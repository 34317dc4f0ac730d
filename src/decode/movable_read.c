#include <Zydis/Zydis.h>
#include <dlfcn.h>

#include "decode/movable.h"
#include "util/memory.h"

/* The layout of Zydis's structures changes between versions, so only the one that we were built with will do. */
#ifdef ZYDIS_MAX_OPERAND_COUNT_VISIBLE
#define DECODE_FUNCTION "ZydisDecoderDecodeInstruction"
#define DECODE_ARGUMENTS(decoder, code, instruction) decoder, NULL, (code).data, (code).size, instruction
#define STACK_WIDTH ZYDIS_STACK_WIDTH_64
typedef __typeof__(ZydisDecoderDecodeInstruction) decode_function;
#else
#define DECODE_FUNCTION "ZydisDecoderDecodeBuffer"
#define DECODE_ARGUMENTS(decoder, code, instruction) decoder, (code).data, (code).size, instruction
#define STACK_WIDTH ZYDIS_ADDRESS_WIDTH_64
typedef __typeof__(ZydisDecoderDecodeBuffer) decode_function;
#endif

enum { BASE_RSP = 4, BASE_RIP = 5, BASE_R14 = 14, BASE_NONE = 16, MODE_REGISTER = 3 };

struct decoder {
    void *library;
    decode_function *decode;
    ZydisDecoder state;
};

struct decoder *decoder_create(void)
{
    SCOPED_FREE char *name =
        xformat("libZydis.so.%u.%u", ZYDIS_VERSION_MAJOR(ZYDIS_VERSION), ZYDIS_VERSION_MINOR(ZYDIS_VERSION));
    void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    if (!library)
        return NULL;
    struct decoder *decoder = xmalloc(sizeof *decoder);
    *decoder = (struct decoder){library, dlsym(library, DECODE_FUNCTION)};
    __typeof__(ZydisDecoderInit) *init = dlsym(library, "ZydisDecoderInit");
    if (init && decoder->decode && ZYAN_SUCCESS(init(&decoder->state, ZYDIS_MACHINE_MODE_LONG_64, STACK_WIDTH)))
        return decoder;
    decoder_destroy(decoder);
    return NULL;
}

void decoder_destroy(struct decoder *decoder)
{
    if (decoder)
        dlclose(decoder->library);
    free(decoder);
}

static bool has_memory_operand(const ZydisDecodedInstruction *instruction)
{
    return instruction->attributes & ZYDIS_ATTRIB_HAS_MODRM && instruction->raw.modrm.mod != MODE_REGISTER;
}

static bool has_relative_operand(const ZydisDecodedInstruction *instruction)
{
    return has_memory_operand(instruction) && instruction->raw.modrm.mod == 0 && instruction->raw.modrm.rm == BASE_RIP;
}

/* The register in the ModRM or SIB byte. It is exact only for instructions without a vector prefix. */
static unsigned base_of(const ZydisDecodedInstruction *instruction)
{
    if (!(instruction->attributes & ZYDIS_ATTRIB_HAS_MODRM))
        return BASE_NONE;
    unsigned base =
        instruction->attributes & ZYDIS_ATTRIB_HAS_SIB ? instruction->raw.sib.base : instruction->raw.modrm.rm;
    if (instruction->raw.modrm.mod == 0 && base == BASE_RIP)
        return BASE_NONE;
    return base + 8 * (instruction->attributes & ZYDIS_ATTRIB_HAS_REX && instruction->raw.rex.B);
}

static bool may_fault(const ZydisDecodedInstruction *instruction)
{
    unsigned base = base_of(instruction);
    return has_memory_operand(instruction) && instruction->mnemonic != ZYDIS_MNEMONIC_LEA &&
           instruction->mnemonic != ZYDIS_MNEMONIC_NOP && base != BASE_NONE && base != BASE_RSP && base != BASE_R14;
}

static enum movable_kind kind_of_direct(const ZydisDecodedInstruction *instruction)
{
    /* Processors disagree on what an operand size prefix does to a branch, unless REX.W overrides it. */
    if (instruction->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE && !instruction->raw.rex.W)
        return MOVABLE_NOT;
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return MOVABLE_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return MOVABLE_JUMP;
    case ZYDIS_MNEMONIC_XBEGIN:
        return MOVABLE_TRANSACTION;
    default:
        return (instruction->opcode & 0xf0) == 0xe0 ? MOVABLE_LOOP : MOVABLE_BRANCH;
    }
}

/* The push that stands in for the call must not come between the operand and its value. */
static enum movable_kind kind_of_indirect_call(const ZydisDecodedInstruction *instruction)
{
    enum { NEAR_CALL = 2, MOST_PREFIXES = 4 };
    bool is_disturbed =
        base_of(instruction) == BASE_RSP && (!has_memory_operand(instruction) || instruction->raw.disp.value < 0 ||
                                             instruction->raw.disp.value > INT32_MAX - (int)sizeof(uint64_t));
    return instruction->raw.modrm.reg != NEAR_CALL || instruction->raw.modrm.offset > MOST_PREFIXES + 1 || is_disturbed
               ? MOVABLE_NOT
               : MOVABLE_CALL_INDIRECT;
}

static enum movable_kind kind_of(const ZydisDecodedInstruction *instruction)
{
    if (instruction->raw.imm[0].is_relative)
        return kind_of_direct(instruction);
    if (has_relative_operand(instruction) && instruction->address_width != 64)
        return MOVABLE_NOT;
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return kind_of_indirect_call(instruction);
    case ZYDIS_MNEMONIC_ENDBR64:
        return MOVABLE_ENTRY_MARK;
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
        return MOVABLE_NOT;
    default:
        return has_relative_operand(instruction) ? MOVABLE_OPERAND : MOVABLE_PLAIN;
    }
}

bool movable_read(const struct decoder *decoder, struct bytes code, uint64_t address, struct movable *movable)
{
    ZydisDecodedInstruction instruction;
    if (!code.size || !ZYAN_SUCCESS(decoder->decode(DECODE_ARGUMENTS(&decoder->state, code, &instruction))))
        return false;
    ZydisMnemonic mnemonic = instruction.mnemonic;
    *movable = (struct movable){
        .bytes = code.data,
        .address = address,
        .kind = kind_of(&instruction),
        .size = instruction.length,
        .modrm = instruction.raw.modrm.offset,
        .ends_flow = mnemonic == ZYDIS_MNEMONIC_JMP || mnemonic == ZYDIS_MNEMONIC_RET ||
                     mnemonic == ZYDIS_MNEMONIC_CALL || mnemonic == ZYDIS_MNEMONIC_UD2 ||
                     mnemonic == ZYDIS_MNEMONIC_HLT,
        .is_on_stack = has_memory_operand(&instruction) && base_of(&instruction) == BASE_RSP,
        .may_fault = may_fault(&instruction),
    };
    uint64_t end = address + instruction.length;
    if (instruction.raw.imm[0].is_relative) {
        movable->field = instruction.raw.imm[0].offset;
        movable->target = end + (uint64_t)instruction.raw.imm[0].value.s;
    } else if (has_relative_operand(&instruction)) {
        movable->field = instruction.raw.disp.offset;
        movable->target = end + (uint64_t)instruction.raw.disp.value;
    }
    return true;
}
