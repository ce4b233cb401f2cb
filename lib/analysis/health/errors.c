/* The errors that a GPU's links counted during the run, and its Xid events. */
#include "analysis/health/health.h"

#include "core/base.h"
#include "record/health.h"
#include "topology/models.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

static double allowed_pcie_replays(const p2pb_device *gpu, double seconds)
{
    static const p2pb_pcie_link fastest = {.generation = 6, .width = 16};
    double gbps = p2pb_pcie_gbps(gpu->wiring.pcie_slot);
    if (gbps <= 0)
        gbps = p2pb_pcie_gbps(fastest);
    return ceil(gbps * 8e9 * p2pb_thresholds.errors.pcie_bit_error_rate * fmax(seconds, 60));
}

static p2pb_alarm weigh_counter(const p2pb_device *gpu, p2pb_counter_kind kind, double seconds)
{
    const double count = (double)gpu->health.counters[kind].increase;
    const double allowed = kind == P2PB_COUNTER_PCIE_REPLAY
                               ? allowed_pcie_replays(gpu, seconds)
                               : p2pb_thresholds.errors.per_second[kind].warn * seconds;
    if (count <= allowed)
        return P2PB_ALARM_NONE;
    return count >= p2pb_thresholds.errors.per_second[kind].fail * seconds ? P2PB_ALARM_FAIL
                                                                           : P2PB_ALARM_WARN;
}

static void report_counters(const p2pb_rule_context *context, int gpu)
{
    const p2pb_device *device = &context->run->devices[gpu];
    const p2pb_health *health = &device->health;
    const bool by_pcie = p2pb_has_counters(health, P2PB_LINK_PCIE);
    const bool by_nvlink = p2pb_has_counters(health, P2PB_LINK_NVLINK);
    const char *reason = NULL;
    if (!context->attempted[gpu])
        reason = "its links carried no traffic; run again when the GPU can be used";
    else if (health->correctable_errors < 0 && (by_pcie || by_nvlink))
        reason = "the run ended before the counters were read again; run again";
    else if (health->correctable_errors < 0 ||
             (by_nvlink && !by_pcie && !p2pb_has_coherent_host_link(device)))
        reason = "NVML does not give the PCIe replay counter; read it on the host";
    else if (health->uncorrectable_errors < 0)
        reason = "NVML does not give the NVLink counters; see nvidia-smi nvlink -e on the host";
    else if (device->wiring.c2c_links > 0 && !p2pb_has_counters(health, P2PB_LINK_C2C))
        reason = "NVML does not give the C2C counters; upgrade the driver";
    if (reason)
        p2pb_report_unread(context, gpu, P2PB_CHECK_ERRORS, reason);
    else
        p2pb_check_report(p2pb_check_of(context, gpu, P2PB_CHECK_ERRORS), P2PB_CHECK_PASSED,
                          "link counters read, Xids watched");
}

/* Errors that are in the sums and in no counter, as all are in a file of format version 1. */
static void examine_sums(const p2pb_health *health, double seconds, p2pb_symptom *found)
{
    double corrected = (double)health->correctable_errors;
    double lost = (double)health->uncorrectable_errors;
    for (int kind = 0; kind < P2PB_COUNTER_COUNT; kind++)
        *(p2pb_counter_table[kind].uncorrectable ? &lost : &corrected) -=
            (double)health->counters[kind].increase;
    if (lost <= 0 && corrected <= p2pb_thresholds.errors.summed_per_second * seconds)
        return;
    const bool fails =
        lost > 0 ||
        corrected >= p2pb_thresholds.errors.per_second[P2PB_COUNTER_NVLINK_CRC].fail * seconds;
    found->alarm = fails ? P2PB_ALARM_FAIL : P2PB_ALARM_WARN;
    if (lost > 0)
        TEXT_APPEND(found->text, "%.0f uncorrectable %s", lost, corrected > 0 ? "and " : "");
    if (corrected > 0)
        TEXT_APPEND(found->text, "%.0f corrected ", corrected);
    TEXT_APPEND(found->text, "errors");
    if (health->error_counters[0])
        TEXT_APPEND(found->text, " (%s)", health->error_counters);
}

/* Names the counters that are over their limits, then the links on which they rose. */
static void examine_each_counter(const p2pb_run *run, int gpu, double seconds, p2pb_symptom *found)
{
    const p2pb_device *device = &run->devices[gpu];
    uint64_t links[] = {[P2PB_LINK_PCIE] = 0, [P2PB_LINK_NVLINK] = 0, [P2PB_LINK_C2C] = 0};
    int count = 0;
    for (p2pb_counter_kind kind = 0; kind < P2PB_COUNTER_COUNT; kind++)
        count += weigh_counter(device, kind, seconds) != P2PB_ALARM_NONE;
    int written = 0;
    for (p2pb_counter_kind kind = 0; kind < P2PB_COUNTER_COUNT; kind++) {
        const p2pb_counter_traits *traits = &p2pb_counter_table[kind];
        const p2pb_counter *counter = &device->health.counters[kind];
        const p2pb_alarm alarm = weigh_counter(device, kind, seconds);
        if (alarm == P2PB_ALARM_NONE)
            continue;
        found->alarm = MAX(found->alarm, alarm);
        found->explains |= traits->link == P2PB_LINK_PCIE ? P2PB_BY_PCIE : P2PB_BY_NVLINK;
        links[traits->link] |= counter->links;
        TEXT_APPEND(found->text, "%s%" PRId64 " %s", p2pb_list_separator(written++, count),
                    counter->increase, traits->name);
        if (written == count)
            TEXT_APPEND(found->text, " error%s",
                        count > 1 ? "s" : p2pb_plural((size_t)counter->increase));
    }
    if (links[P2PB_LINK_NVLINK]) {
        TEXT_APPEND(found->text, " on ");
        p2pb_append_nvlinks(found->text, sizeof found->text, run, gpu, links[P2PB_LINK_NVLINK]);
    }
    if (links[P2PB_LINK_C2C]) {
        TEXT_APPEND(found->text, links[P2PB_LINK_NVLINK] ? " and " : " on ");
        p2pb_append_link_numbers(found->text, sizeof found->text, links[P2PB_LINK_C2C]);
        TEXT_APPEND(found->text, " to its CPU");
    }
    if (found->explains == P2PB_BY_PCIE)
        found->advice = "Watch the replays in nvidia-smi -q under load. If they keep rising, have "
                        "the GPU, its riser or its cable reseated or replaced.";
}

void p2pb_examine_counters(const p2pb_rule_context *context, int gpu, p2pb_symptom *found)
{
    const p2pb_run *run = context->run;
    const double seconds = fmax(run->measure_seconds, 1);
    report_counters(context, gpu);
    TEXT_SET(found->text, "counted ");
    examine_each_counter(run, gpu, seconds, found);
    if (found->alarm == P2PB_ALARM_NONE)
        examine_sums(&run->devices[gpu].health, seconds, found);
    TEXT_APPEND(found->text, " in %.1f s", run->measure_seconds);
}

static bool holds(const int *numbers, size_t count, int number)
{
    for (size_t i = 0; i < count; i++)
        if (numbers[i] == number)
            return true;
    return false;
}

void p2pb_examine_xids(const p2pb_rule_context *context, int gpu, p2pb_symptom *found)
{
    const p2pb_health *health = &context->run->devices[gpu].health;
    if (health->xids_watched == P2PB_NO)
        p2pb_report_unread(context, gpu, P2PB_CHECK_ERRORS,
                           "NVML does not give Xid events; look for them in dmesg on the host");
    else if (health->xids_watched == P2PB_UNKNOWN)
        p2pb_report_unread(context, gpu, P2PB_CHECK_ERRORS,
                           "this run did not watch for Xids; run again");
    for (const int *xid = health->xids; xid < health->xids + P2PB_MAX_XIDS && *xid; xid++) {
        if (holds(p2pb_thresholds.errors.application_xids,
                  COUNT_OF(p2pb_thresholds.errors.application_xids), *xid))
            continue;
        const bool fatal = holds(p2pb_thresholds.errors.fatal_xids,
                                 COUNT_OF(p2pb_thresholds.errors.fatal_xids), *xid);
        found->alarm = MAX(found->alarm, fatal ? P2PB_ALARM_FAIL : P2PB_ALARM_WARN);
        TEXT_APPEND(found->text, "%s%d", found->text[0] ? ", " : "raised Xid ", *xid);
    }
    TEXT_APPEND(found->text, " during the run");
    if (found->alarm == P2PB_ALARM_WARN)
        found->advice = "Read the Xid's line in dmesg and its entry in NVIDIA's Xid catalog, and "
                        "run again.";
}
