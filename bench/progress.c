#include "progress.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_TO_END "\033[K"

enum { USUAL_COLUMNS = 80, LINE_BYTES = 192 };

size_t count_pending_cells(const p2pb_run *run)
{
    size_t pending = 0;
    for (size_t i = 0; i < run->cell_count; i++)
        pending += run->cells[i].status == P2PB_CELL_PENDING;
    return pending;
}

static int terminal_columns(void)
{
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col
                                                                       : USUAL_COLUMNS;
}

void progress_draw(struct progress *progress, const p2pb_run *run, const char *step,
                   double elapsed_seconds)
{
    const double age_ms = (elapsed_seconds - progress->drawn_at_seconds) * 1e3;
    if (!progress->enabled || age_ms < PROGRESS_INTERVAL_MS)
        return;
    char line[LINE_BYTES];
    if (run && run->cell_count)
        snprintf(line, sizeof line, "%5.1f s  %zu of %zu cells  %s", elapsed_seconds,
                 run->cell_count - count_pending_cells(run), run->cell_count, step);
    else
        snprintf(line, sizeof line, "%5.1f s  %s", elapsed_seconds, step);
    /* A line that wrapped could not be drawn over. */
    fprintf(stderr, "\r%.*s" ERASE_TO_END, terminal_columns() - 1, line);
    progress->visible = true;
    progress->drawn_at_seconds = elapsed_seconds;
}

void progress_erase(struct progress *progress)
{
    if (progress->visible)
        fputs("\r" ERASE_TO_END, stderr);
    progress->visible = false;
}
