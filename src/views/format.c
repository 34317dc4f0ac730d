#include "views/format.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const char *const TIME_UNITS[] = {"ns", "us", "ms", "s", NULL};
static const char *const SIZE_UNITS[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB", NULL};

/* To three digits, in the first unit that needs no more. */
static struct formatted format_scaled(uint64_t value, const char *const *units, double step)
{
    double number = (double)value;
    size_t unit = 0;
    for (; number >= 999.5 && units[unit + 1]; unit++)
        number /= step;
    int decimals = unit == 0 ? 0 : (number < 99.95) + (number < 9.995);
    struct formatted result;
    snprintf(result.text, sizeof result.text, "%.*f %s", decimals, number, units[unit]);
    return result;
}

static struct formatted format_count(uint64_t value)
{
    char digits[sizeof "18446744073709551615"];
    int count = snprintf(digits, sizeof digits, "%" PRIu64, value);
    struct formatted result = {0};
    char *out = result.text;
    for (int i = 0; i < count; i++) {
        if (i && (count - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return result;
}

struct formatted format_amount(uint64_t value, const char *unit)
{
    if (value && strcmp(unit, "ns") == 0)
        return format_scaled(value, TIME_UNITS, 1000);
    if (value && strcmp(unit, "bytes") == 0)
        return format_scaled(value, SIZE_UNITS, 1024);
    return format_count(value);
}

struct formatted format_share(uint64_t part, uint64_t whole)
{
    double percent = whole ? 100 * (double)part / (double)whole : 0;
    if (part && percent < 0.05)
        return (struct formatted){"<0.1%"};
    if (part < whole && percent > 99.9)
        percent = 99.9;
    struct formatted result;
    snprintf(result.text, sizeof result.text, "%.1f%%", percent);
    return result;
}
