#include "proxy/base/units.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

struct unit {
    const char *name;
    double scale;
};

/* Takes a decimal number and its unit off `*text`. Returns their product, or -1. */
static double take_quantity(const char **text, const struct unit *units)
{
    const char *at = *text;
    if (!isdigit((unsigned char)*at))
        return -1;
    double digits = 0, divisor = 1;
    for (bool fraction = false; isdigit((unsigned char)*at) || (*at == '.' && !fraction); at++) {
        if (*at == '.') {
            fraction = true;
            continue;
        }
        digits = digits * 10 + (*at - '0');
        divisor *= fraction ? 10 : 1;
    }
    size_t size = 0;
    while (isalpha((unsigned char)at[size]))
        size++;
    *text = at + size;
    for (; units->name; units++) {
        if (strlen(units->name) == size && strncasecmp(at, units->name, size) == 0)
            return digits * units->scale / divisor;
    }
    return -1;
}

bool units_parse_duration(const char *text, router_time *duration)
{
    static const struct unit units[] = {{"ms", 1e3}, {"s", 1e6}, {"m", 60e6}, {"h", 3600e6}, {0}};
    double total = 0;
    do {
        double part = take_quantity(&text, units);
        total += part;
        if (!(part >= 0 && total <= 366 * 24 * 3600e6))
            return false;
    } while (*text);
    *duration = (router_time)total;
    return true;
}

bool units_parse_size(const char *text, size_t *size)
{
    static const struct unit units[] = {
        {"", 1},          {"B", 1},         {"KiB", 1 << 10},
        {"MiB", 1 << 20}, {"GiB", 1 << 30}, {"KB", 1e3},
        {"MB", 1e6},      {"GB", 1e9},      {0},
    };
    double value = take_quantity(&text, units);
    if (*text || !(value >= 0 && value <= 0x1p40 && value <= (double)(SIZE_MAX / 4)))
        return false;
    *size = (size_t)value;
    return true;
}
