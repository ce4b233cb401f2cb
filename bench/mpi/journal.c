#include "journal.h"

#include <stdlib.h>
#include <string.h>

struct journal_entry {
    size_t index;
    p2pb_cell cell; /* the address of its benchmark holds only in the process that wrote it */
};

/* A second look changes only the figure. */
static bool is_news(const p2pb_cell *cell, const p2pb_cell *told)
{
    return cell->status != told->status ||
           (cell->status == P2PB_CELL_OK && cell->value != told->value);
}

void journal_write_news(FILE *letter, const p2pb_run *share, p2pb_run *told)
{
    for (size_t i = 0; i < share->cell_count; i++) {
        if (!is_news(&share->cells[i], &told->cells[i]))
            continue;
        told->cells[i] = share->cells[i];
        fwrite(&(struct journal_entry){i, share->cells[i]}, sizeof(struct journal_entry), 1,
               letter);
    }
}

int journal_add(struct journal *journal, const char *news, size_t size, p2pb_error *error)
{
    if (size == 0)
        return 0;
    struct journal_entry *entries =
        realloc(journal->entries, journal->count * sizeof *entries + size);
    if (!entries)
        return p2pb_fail(error, P2PB_SYSTEM, "out of memory for another host's cells");
    memcpy(&entries[journal->count], news, size);
    journal->entries = entries;
    journal->count += size / sizeof *entries;
    return 0;
}

void journal_replay(const struct journal *journal, p2pb_run *share)
{
    for (size_t i = 0; i < journal->count; i++) {
        struct journal_entry entry = journal->entries[i];
        if (entry.index >= share->cell_count)
            continue;
        entry.cell.benchmark = share->cells[entry.index].benchmark;
        share->cells[entry.index] = entry.cell;
    }
}
