#include "core/number.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *p2pb_scan_number(const char *text, double *value)
{
    /* glibc answers with its built-in object, so this neither allocates nor fails. */
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    char *end = NULL;
    const double number = strtod_l(text, &end, plain);
    freelocale(plain);
    /* strtod also takes leading spaces, hexadecimal, "inf" and "nan". */
    if (end == text || end > text + strspn(text, "+-.0123456789eE") || !isfinite(number))
        return NULL;
    *value = number;
    return end;
}
