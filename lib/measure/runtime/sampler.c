#include "measure/runtime/sampler.h"

#include "core/base.h"
#include "core/statistics.h"
#include "measure/runtime/launch.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LEAST_SAMPLES = 3, MOST_SPOILED = 3 };

/* The median deviation of three samples is only the smaller of their two gaps, so the spread of a
 * few is taken from their range. This is its mean, in deviations, by the count of normal samples.
 */
enum { LEAST_FOR_MEDIAN_DEVIATION = 5 };
static const double normal_range[LEAST_FOR_MEDIAN_DEVIATION] = {[3] = 1.693, [4] = 2.059};

/* Flows that fight over a link never settle, and more samples would only cost time. */
static const uint64_t patience_ns = 30000000;

double p2pb_standard_error(const double *samples, int count)
{
    const double median_inefficiency = 1.2533; /* of a normal sample, against the mean */
    double copy[P2PB_MOST_SAMPLES];
    memcpy(copy, samples, (size_t)count * sizeof *copy);
    const double median = p2pb_median(copy, (size_t)count);
    const double deviation = count < LEAST_FOR_MEDIAN_DEVIATION
                                 ? (copy[count - 1] - copy[0]) / normal_range[count]
                                 : p2pb_robust_deviation(copy, (size_t)count);
    return median_inefficiency * deviation / sqrt(count) / median;
}

static double *samples_of(const p2pb_session *session, int result)
{
    return session->samples + (size_t)result * P2PB_MOST_SAMPLES;
}

/* Only copies that stay among the GPUs repeat well enough to be worth the tighter one. */
static double tolerance_of(const p2pb_run *run, const p2pb_cell *cell)
{
    const bool with_host = p2pb_is_staged(cell->benchmark) ||
                           p2pb_is_host_node(run, cell->source) ||
                           p2pb_is_host_node(run, cell->target);
    return cell->benchmark->unit == P2PB_UNIT_GBPS && !with_host ? 0.002 : 0.003;
}

/* An error that is estimated from a few samples is itself uncertain. Of many results one would
 * nearly always miss the tolerance by chance, so their mean must meet it, and each twice it. */
static bool has_settled(const p2pb_session *session, const p2pb_flow_group *group, int count)
{
    const double tolerance = tolerance_of(session->run, group->results);
    double sum = 0;
    double worst = 0;
    for (int result = 0; result < group->result_count; result++) {
        const double error = p2pb_standard_error(samples_of(session, result), count);
        sum += error;
        worst = fmax(worst, error);
    }
    return sum <= tolerance * group->result_count && worst <= 2 * tolerance;
}

static bool enough(const p2pb_session *session, const p2pb_flow_group *group, int count,
                   uint64_t start_ns)
{
    const uint64_t now_ns = p2pb_system_now_ns();
    const uint64_t allowed_ns = session->deadline_ns - session->step_start_ns;
    /* A path that crawls gets a figure from the samples that it has time for, not a timeout. */
    if (count == P2PB_MOST_SAMPLES || (count && now_ns - session->step_start_ns > allowed_ns / 3))
        return true;
    return count >= LEAST_SAMPLES &&
           (has_settled(session, group, count) || now_ns - start_ns > patience_ns);
}

static void summarise(const p2pb_session *session, p2pb_flow_group *group, int count)
{
    for (int i = 0; i < group->result_count; i++) {
        const p2pb_interval summary = p2pb_median_interval(samples_of(session, i), (size_t)count);
        p2pb_cell *result = &group->results[i];
        result->status = P2PB_CELL_OK;
        result->value = summary.median;
        result->low = summary.low;
        result->high = summary.high;
        result->samples = count;
    }
}

int p2pb_sample(p2pb_session *session, p2pb_flow_group *group, p2pb_sample_function take,
                void *context)
{
    double *values = p2pb_allocate((size_t)group->result_count, sizeof *values, &session->error);
    p2pb_sample_status status = values ? P2PB_SAMPLE_TAKEN : P2PB_SAMPLE_FAILED;
    const uint64_t start_ns = p2pb_system_now_ns();
    int count = 0;
    int spoiled = 0;
    while (status == P2PB_SAMPLE_TAKEN && !enough(session, group, count, start_ns)) {
        status = take(session, context, count, values);
        if (status == P2PB_SAMPLE_SPOILED && ++spoiled < MOST_SPOILED) {
            status = P2PB_SAMPLE_TAKEN;
        } else if (status == P2PB_SAMPLE_SPOILED) {
            /* Samples with and without the gate do not mix. */
            count = 0;
            status = p2pb_give_up_gate(session) < 0 ? P2PB_SAMPLE_FAILED : P2PB_SAMPLE_TAKEN;
        } else if (status == P2PB_SAMPLE_TAKEN) {
            for (int i = 0; i < group->result_count; i++)
                samples_of(session, i)[count] = values[i];
            count++;
        }
    }
    free(values);
    if (status == P2PB_SAMPLE_TAKEN)
        summarise(session, group, count);
    return status == P2PB_SAMPLE_FAILED ? -1 : 0;
}
