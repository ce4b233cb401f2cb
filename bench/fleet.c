#include "program.h"

static int execute(const struct request *request, p2pb_error *error)
{
    p2pb_file_list hosts = {0};
    p2pb_fleet_options options = {.max_age_seconds = request->max_age_seconds};
    if (request->expected_hosts) {
        if (p2pb_load_hosts(request->expected_hosts, &hosts, error) < 0)
            return -1;
        options.expected_hosts = &hosts;
    }
    p2pb_file_list files = {0};
    p2pb_survey survey;
    int status = -1;
    if (p2pb_list_runs(request->operands[0], &files, error) == 0 &&
        p2pb_fleet(&files, &options, &request->judge, &survey, error) == 0)
        status = present_survey(request, &survey, error);
    p2pb_file_list_release(&files);
    p2pb_file_list_release(&hosts);
    return status;
}

const struct command fleet_command = {
    .name = "fleet",
    .operands = "DIR",
    .minimum_operands = 1,
    .maximum_operands = 1,
    .summary = "Set many hosts side by side, and name the outliers",
    .details = "It reads every run under DIR, groups the hosts by hardware, and takes each host's "
               "newest run of a like profile and scope.",
    .options = BIT(OPTION_EXPECT_HOSTS) | BIT(OPTION_MAX_AGE) | BIT(OPTION_REPORT) |
               BIT(OPTION_FORMAT) | JUDGE_OPTIONS,
    .formats = VERDICT_FORMATS,
    .execute = execute,
};
