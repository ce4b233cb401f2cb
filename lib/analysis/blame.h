/* From ratios to the fewest faulty parts. Callers differ only in each cell's reference and
 * tolerance. */
#ifndef P2PB_ANALYSIS_BLAME_H
#define P2PB_ANALYSIS_BLAME_H

#include "analysis/findings.h"

/* One cell beside its reference. Healthy cells are evidence too: they clear a device. */
typedef struct {
    const p2pb_cell *cell; /* of the run being judged; only its benchmark and ends are read */
    double value;
    double reference;
    double ratio; /* p2pb_ratio of the two */
    bool suspect; /* outside the caller's tolerance, or missing, or broken */
    int culprit;  /* set by p2pb_blame: the index of the one that explains it, or -1 */
} p2pb_evidence;

/* Numbers the kinds of path, so that cells of one benchmark and kind are siblings: "NV18",
 * "host PHB", "LOCAL". The same kind has the same number in every run. A staged copy is of its
 * pair's PCIe class. */
enum { P2PB_KIND_COUNT = 160 };
int p2pb_cell_kind(const p2pb_run *run, const p2pb_cell *cell);
const char *p2pb_kind_name(int kind, char *text, size_t capacity); /* returns `text` */

/* What a cell joins. A sum over a GPU's peers is among the peers. */
typedef enum {
    P2PB_REALM_PEERS,
    P2PB_REALM_HOST_LINK,
    P2PB_REALM_LOCAL,
    P2PB_REALM_HOSTS,
    P2PB_REALM_COUNT,
} p2pb_realm;

p2pb_realm p2pb_cell_realm(const p2pb_run *run, const p2pb_cell *cell);
p2pb_class p2pb_kind_class(int kind);

/* Whether a cell found atomics going wrong on a path whose transfers arrive intact. */
bool p2pb_cell_lost_updates(const p2pb_cell *cell);

typedef enum { P2PB_BLAME_CLASS, P2PB_BLAME_DEVICE, P2PB_BLAME_PAIR } p2pb_blame_kind;

typedef struct {
    p2pb_blame_kind kind;
    int device;        /* P2PB_NO_DEVICE for a class */
    int peer;          /* P2PB_NO_DEVICE unless it is a pair */
    size_t cell_count; /* the suspect cells that it explains */
    /* The cell to quote: the median one of the plainest benchmark among them. */
    const p2pb_evidence *example;
    bool named[P2PB_MAX_DEVICES]; /* the device, the pair, or every end of a class's cells */
    bool kinds[P2PB_KIND_COUNT];  /* of its cells */
} p2pb_culprit;

typedef struct {
    size_t count;
    p2pb_culprit *items; /* the caller frees it */
} p2pb_culprits;

/* Above 1 is better, for latency too. */
double p2pb_ratio(const p2pb_benchmark *benchmark, double value, double reference);

/* Gives every suspect cell one culprit: whole classes of paths (one culprit for them all), else a
 * device, else a pair. Two GPUs that nothing tells apart are a pair. Concurrent cells follow the
 * culprits of the isolated ones. The time is linear in the evidence for each device blamed. */
int p2pb_blame(const p2pb_run *run, p2pb_evidence *evidence, size_t count, p2pb_culprits *culprits,
               p2pb_error *error);

/* Appends a finding that names the culprit's devices. Its message is the culprit, `predicate`, and
 * the example beside `reference_name`: "gpu3 is slower than before: copy.ce.write gpu3->gpu0 gives
 * 350.0 GB/s against 395.0 in the old run (-11.4%); 42 cells show it". With a NULL
 * `reference_name` the example's figures are left out. */
p2pb_finding *p2pb_verdict_add_culprit(p2pb_verdict *verdict, p2pb_code code, const p2pb_run *run,
                                       const p2pb_culprit *culprit, const char *predicate,
                                       const char *reference_name, p2pb_error *error);

/* Appends "gpu0, gpu1 and gpu5" to `text`, or "gpu0 to gpu7" for a longer range, and returns how
 * many devices that is. */
int p2pb_append_labels(char *text, size_t capacity, const p2pb_run *run, const bool *named);

/* The row that shows one piece of evidence. */
p2pb_judgement p2pb_judgement_of(const p2pb_run *run, const p2pb_evidence *evidence,
                                 p2pb_outcome outcome);

#endif
