/* Numbers in text, read alike in every locale. */
#ifndef P2PB_CORE_NUMBER_H
#define P2PB_CORE_NUMBER_H

/* Reads a finite decimal number, such as "-1.5e3", at the very start of `text`. Returns what
 * follows it, or NULL if there is none. */
const char *p2pb_scan_number(const char *text, double *value);

#endif
