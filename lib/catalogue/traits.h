/* What is true of each pattern and each engine. Code that does not implement one asks these
 * tables, and never tests which one it has. */
#ifndef P2PB_CATALOGUE_TRAITS_H
#define P2PB_CATALOGUE_TRAITS_H

#include <p2pbench/benchmark.h>

/* The kinds of ordered pair, as bits. */
enum {
    P2PB_PAIR_PEER = 1,
    P2PB_PAIR_LOCAL = 2,
    P2PB_PAIR_TO_HOST = 4,
    P2PB_PAIR_FROM_HOST = 8,
    P2PB_PAIR_HOSTS = 16,
};

/* Which end of a cell is P2PB_ALL. */
typedef enum { P2PB_SUM_NONE, P2PB_SUM_OVER_TARGETS, P2PB_SUM_OVER_SOURCES } p2pb_sum;

/* Which other flows may share a link with a cell's own. */
typedef enum {
    P2PB_CONTENTION_NONE,
    P2PB_CONTENTION_REVERSE, /* the same pair, the other way */
    P2PB_CONTENTION_HOST,    /* every GPU's flow to or from its host node */
    P2PB_CONTENTION_ONE_GPU, /* one GPU's flows to or from all its peers */
    P2PB_CONTENTION_PEERS,   /* every GPU's flows to its peers */
    P2PB_CONTENTION_TEAM,    /* a collective, in which every GPU takes part */
} p2pb_contention;

/* Why a figure varies on a healthy machine. The policy has tolerances for each class. */
typedef enum {
    P2PB_NOISE_LONE_COPY,
    P2PB_NOISE_TWO_WAY,
    P2PB_NOISE_CONCURRENT,
    P2PB_NOISE_STAGED_COPY,
    P2PB_NOISE_ACCESS,     /* loads and atomics */
    P2PB_NOISE_HANDSHAKE,  /* two ends that poll */
    P2PB_NOISE_QUEUED,     /* small copies in a stream */
    P2PB_NOISE_HOST_CLOCK, /* the CPU's time in the driver */
    P2PB_NOISE_CLASS_COUNT,
} p2pb_noise_class;

/* What a cell's failure is evidence against. Only P2PB_PROVES_PAIR can blame or drop a device. */
typedef enum {
    P2PB_PROVES_PAIR,      /* the path between its ends, and the devices there */
    P2PB_PROVES_MULTICAST, /* the fabric's multicast groups */
    P2PB_PROVES_SHARING,   /* mappings between processes */
    P2PB_PROVES_SOFTWARE,  /* a library above CUDA */
    P2PB_PROOF_COUNT,
} p2pb_proof;

typedef struct {
    unsigned pairs; /* P2PB_PAIR_ bits; 0 for a sum */
    p2pb_sum sum;
    p2pb_contention contention;
    p2pb_noise_class noise;
    p2pb_proof proves;
    bool lone_copy;      /* the bandwidth of one flow alone, which other patterns are held to */
    bool path_latency;   /* the time that a path's `estimate_ns` predicts */
    bool two_way;        /* it needs the path in both directions */
    bool both_ends_run;  /* code runs at both ends at the same time */
    bool atomic;         /* a wrong result is a lost update, not corrupt data */
    bool native_atomics; /* it is measured only where the driver calls atomics native */
    bool sweepable;      /* --sizes applies to it */
    bool headline;       /* histories and fleets follow it */
    bool single_access;  /* it only reads or only writes, so memory allows twice a copy's rate */
    bool by_blocks;      /* its sweep varies the SMs used, and the size only follows them */
} p2pb_pattern_traits;

typedef enum {
    P2PB_ROUTE_DIRECT, /* over the path itself, with peer access between GPUs */
    P2PB_ROUTE_STAGED, /* from GPU to GPU through host memory, with peer access off */
    P2PB_ROUTE_HOSTS,  /* between host nodes */
} p2pb_route;

/* Cells are measured phase by phase, in this order. Concurrent patterns leave out the pairs that
 * failed alone. A fault in a bulk copy ends the CUDA context, so those follow the rest. Staged
 * copies need peer access off. The routes of real jobs come last, so that trouble with one costs no
 * other cell. */
typedef enum {
    P2PB_PHASE_ALONE,
    P2PB_PHASE_CONCURRENT,
    P2PB_PHASE_BULK,
    P2PB_PHASE_STAGED,
    P2PB_PHASE_MULTICAST,
    P2PB_PHASE_SHARING,
    P2PB_PHASE_SOFTWARE,
    P2PB_PHASE_COUNT,
} p2pb_phase;

typedef struct {
    p2pb_route route;
    p2pb_phase earliest_phase;
    int least_compute_major; /* of the GPU that drives it; 0 for any */
    int least_cuda_version;  /* of the runtime and the driver; 0 for any */
    int batch_copies;        /* that one call queues, each to its own place; 0 if it is no batch */
    const char *title;       /* for messages: "the bulk copy" */
    bool ordinary;           /* what a program gets from cudaMemcpy or memcpy on the route */
    bool cached;             /* a kernel, so repeats of a small transfer may be served from L2 */
    bool nvlink_only;        /* unless it is asked for by name, only on NVLink and local paths */
    bool swept_in_full;      /* the `full` profile measures its lone copies at every size */
} p2pb_engine_traits;

extern const p2pb_pattern_traits p2pb_pattern_table[P2PB_PATTERN_COUNT];
extern const p2pb_engine_traits p2pb_engine_table[P2PB_ENGINE_COUNT];

static inline const p2pb_pattern_traits *p2pb_pattern_of(const p2pb_benchmark *benchmark)
{
    return &p2pb_pattern_table[benchmark->pattern];
}

static inline const p2pb_engine_traits *p2pb_engine_of(const p2pb_benchmark *benchmark)
{
    return &p2pb_engine_table[benchmark->engine];
}

/* Only a transfer is ever driven by its target; a load is issued by its source. */
static inline bool p2pb_target_drives(const p2pb_benchmark *benchmark)
{
    return benchmark->unit == P2PB_UNIT_GBPS && benchmark->operation == P2PB_READ;
}

static inline bool p2pb_is_staged(const p2pb_benchmark *benchmark)
{
    return p2pb_engine_of(benchmark)->route == P2PB_ROUTE_STAGED;
}

static inline bool p2pb_is_sum(const p2pb_benchmark *benchmark)
{
    return p2pb_pattern_of(benchmark)->sum != P2PB_SUM_NONE;
}

/* Whether it tests a route of real jobs, and not the path between its ends. */
static inline bool p2pb_is_route(const p2pb_benchmark *benchmark)
{
    return p2pb_pattern_of(benchmark)->proves != P2PB_PROVES_PAIR;
}

/* In a sweep over SMs each SM moves this much, so a cell's size tells how many there were. */
enum { P2PB_BYTES_PER_BLOCK = 4 << 20 };

/* A lone cudaMemcpy over a direct path: copy.ce.write or copy.ce.read. */
static inline bool p2pb_is_plain_copy(const p2pb_benchmark *benchmark)
{
    const p2pb_engine_traits *engine = p2pb_engine_of(benchmark);
    return p2pb_pattern_of(benchmark)->lone_copy && engine->ordinary &&
           engine->route == P2PB_ROUTE_DIRECT;
}

/* These combine the traits of a benchmark's pattern, engine and operation. */
unsigned p2pb_benchmark_pairs(const p2pb_benchmark *benchmark);
p2pb_phase p2pb_benchmark_phase(const p2pb_benchmark *benchmark);
p2pb_noise_class p2pb_benchmark_noise(const p2pb_benchmark *benchmark);

/* The lone copy by the same engine and operation, or NULL. */
const p2pb_benchmark *p2pb_lone_copy_of(const p2pb_benchmark *benchmark);

/* The first benchmark with the same pattern and engine. The catalogue lists simpler ones first. */
const p2pb_benchmark *p2pb_family_of(const p2pb_benchmark *benchmark);

/* A benchmark's place in the catalogue, and the number of places. */
size_t p2pb_benchmark_index(const p2pb_benchmark *benchmark);
size_t p2pb_benchmark_count(void);

#endif
