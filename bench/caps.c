#include "program.h"

static bool any_failed(const p2pb_capabilities *capabilities)
{
    for (size_t i = 0; i < capabilities->count; i++)
        if (capabilities->items[i].basis == P2PB_BASIS_FAILED)
            return true;
    return false;
}

static int execute(const struct request *request, p2pb_error *error)
{
    p2pb_run *run = load_operand(request, error);
    p2pb_capabilities capabilities = {0};
    int status = -1;
    if (run && p2pb_capabilities_of(run, request->all, &capabilities, error) == 0 &&
        p2pb_print_capabilities(&request->output, &capabilities, error) == 0) {
        if (!capabilities.count && !request->all)
            say("the run has no pair of GPUs; --all adds host and local pairs");
        status = (int)(any_failed(&capabilities) ? STATUS_FAILED : status_of_log(run));
    }
    p2pb_capabilities_release(&capabilities);
    p2pb_run_destroy(run);
    return status;
}

const struct command caps_command = {
    .name = "caps",
    .operands = "[RUN]",
    .maximum_operands = 1,
    .summary = "Print a P2PCapabilityInfo record for each pair of GPUs",
    .details = "It exits 1 if a pair failed. " NEWEST_BY_DEFAULT,
    .options = BIT(OPTION_ALL) | BIT(OPTION_FORMAT),
    .formats = TABLE_FORMATS,
    .execute = execute,
};
