#include "program.h"

static int execute(const struct request *request, p2pb_error *error)
{
    p2pb_run *old_run = p2pb_run_load(request->operands[0], error);
    p2pb_run *new_run = old_run ? p2pb_run_load(request->operands[1], error) : NULL;
    p2pb_verdict verdict;
    int status = -1;
    if (new_run && p2pb_compare(old_run, new_run, &request->judge, &verdict, error) == 0) {
        if (p2pb_print_comparison(&request->output, &verdict, error) == 0)
            status = (int)status_of_verdict(&verdict, request);
        p2pb_verdict_release(&verdict);
    }
    p2pb_run_destroy(new_run);
    p2pb_run_destroy(old_run);
    return status;
}

const struct command compare_command = {
    .name = "compare",
    .operands = "OLD NEW",
    .minimum_operands = 2,
    .maximum_operands = 2,
    .summary = "Say what changed between two runs",
    .details = "OLD and NEW are each a run file, a folder (its newest run) or another tool's log; "
               "OLD may be a baseline. It exits 1 on a regression.",
    .options = BIT(OPTION_FORMAT) | JUDGE_OPTIONS,
    .formats = VERDICT_FORMATS,
    .execute = execute,
};
