#include "ranks.h"

#include "../program.h"
#include "../worker.h"

#include <math.h>
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

/* A letter's tag is its stage. MPI promises tags up to 32767. A call is a heartbeat that asks for
 * one in return. */
enum { HEARTBEAT = 0, LAST_STAGE = 32766, CALL = 32767 };

enum { START_SECONDS = 120, FINALIZE_SECONDS = 30 };

static const struct pace {
    int tag;
    double heartbeat_seconds;
    double silence_seconds;
} usual_pace = {HEARTBEAT, 1, RANKS_SILENCE_SECONDS},
  hurried_pace = {CALL, 0.05, 0.5}; /* Open MPI kills a second after it has warned */
/* A wait sleeps for a share of the time that it has lasted, within these limits. */
static const double nap_share = 0.125;
static const double shortest_nap_seconds = 50e-6;
static const double longest_nap_seconds = 10e-3;

struct message {
    int stage;
    int size;
    char *bytes;
    MPI_Request request;
    TAILQ_ENTRY(message) in_queue;
};
TAILQ_HEAD(queue, message);

struct peer {
    bool silent;
    double heard; /* on clock_seconds */
    struct queue inbox;
    struct queue outbox;
};

static struct job job;
static struct peer *peers;
static double next_heartbeat; /* INFINITY once this rank sends no more */
static const struct pace *pace = &usual_pace;
volatile sig_atomic_t ranks_in_hurry;
static volatile sig_atomic_t final_status;

static void *allocate(size_t bytes)
{
    void *memory = calloc(bytes + 1, 1);
    if (!memory) {
        say("out of memory for %zu bytes", bytes);
        MPI_Abort(MPI_COMM_WORLD, STATUS_UNKNOWN);
        _exit(STATUS_UNKNOWN);
    }
    return memory;
}

static void give_up_starting(int signal)
{
    static const char message[] =
        "p2pbench-mpi: MPI_Init did not return in two minutes: a rank did not start, or the hosts "
        "cannot reach each other\n";
    (void)signal;
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(STATUS_UNKNOWN);
}

static void give_up_finalizing(int signal)
{
    (void)signal;
    _exit(final_status);
}

struct job ranks_start(void)
{
    signal(SIGALRM, give_up_starting);
    alarm(START_SECONDS);
    MPI_Init(NULL, NULL);
    alarm(0);
    MPI_Comm_rank(MPI_COMM_WORLD, &job.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &job.size);
    peers = allocate((size_t)job.size * sizeof *peers);
    for (struct peer *peer = peers; peer < peers + job.size; peer++) {
        TAILQ_INIT(&peer->inbox);
        TAILQ_INIT(&peer->outbox);
    }
    return job;
}

static struct message *enqueue(struct queue *queue, int stage, int size)
{
    struct message *message = allocate(sizeof *message);
    *message = (struct message){.stage = stage, .size = size, .bytes = allocate((size_t)size)};
    TAILQ_INSERT_TAIL(queue, message, in_queue);
    return message;
}

/* Takes the first message off a queue, once MPI has done with it. Returns NULL until then. */
static struct message *dequeue(struct queue *queue)
{
    struct message *first = TAILQ_FIRST(queue);
    int done = 0;
    if (first)
        MPI_Test(&first->request, &done, MPI_STATUS_IGNORE);
    if (done)
        TAILQ_REMOVE(queue, first, in_queue);
    return done ? first : NULL;
}

static void discard(struct message *message)
{
    free(message->bytes);
    free(message);
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): requests end in MPI_Test, which it ignores */
static void post(int rank, int stage, const char *bytes, size_t size)
{
    struct message *message = enqueue(&peers[rank].outbox, stage, (int)size);
    if (size)
        memcpy(message->bytes, bytes, size);
    MPI_Isend(message->bytes, message->size, MPI_BYTE, rank, stage, MPI_COMM_WORLD,
              &message->request);
}

static void take_in(void)
{
    for (;;) {
        int found = 0;
        int size = 0;
        MPI_Message match;
        MPI_Status status;
        MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &match, &status);
        if (!found)
            return;
        struct peer *peer = &peers[status.MPI_SOURCE];
        peer->heard = clock_seconds();
        MPI_Get_count(&status, MPI_BYTE, &size);
        if (status.MPI_TAG == HEARTBEAT || status.MPI_TAG == CALL) {
            MPI_Mrecv(NULL, 0, MPI_BYTE, &match, MPI_STATUS_IGNORE);
            if (status.MPI_TAG == CALL && isfinite(next_heartbeat))
                post(status.MPI_SOURCE, HEARTBEAT, NULL, 0);
        } else {
            struct message *message = enqueue(&peer->inbox, status.MPI_TAG, size);
            MPI_Imrecv(message->bytes, size, MPI_BYTE, &match, &message->request);
        }
    }
}

/* Silence is counted only while this rank listens. It may itself have been suspended. */
static void start_listening(void)
{
    for (struct peer *peer = peers; peer < peers + job.size; peer++)
        peer->heard = clock_seconds();
}

void ranks_attend(void)
{
    if (ranks_in_hurry && pace != &hurried_pace && isfinite(next_heartbeat)) {
        pace = &hurried_pace;
        next_heartbeat = 0;
        start_listening();
    }
    const bool due = clock_seconds() >= next_heartbeat;
    if (due)
        next_heartbeat = clock_seconds() + pace->heartbeat_seconds;
    for (int rank = 0; rank < job.size; rank++) {
        /* A rank that has dropped out waits for as long as it hears the others. */
        if (due && rank != job.rank && TAILQ_EMPTY(&peers[rank].outbox))
            post(rank, pace->tag, NULL, 0);
        for (struct message *sent; (sent = dequeue(&peers[rank].outbox));)
            discard(sent);
    }
    take_in();
}

/* Returns whether a peer's part in a stage is settled. Letters of stages that this rank has left
 * are dropped, and one of a later stage waits for it. */
static bool settle(struct peer *peer, int stage, struct letter *letter)
{
    while (!letter->came && !peer->silent) {
        if (!TAILQ_EMPTY(&peer->inbox) && TAILQ_FIRST(&peer->inbox)->stage > stage)
            return true;
        struct message *message = dequeue(&peer->inbox);
        if (!message)
            break;
        if (message->stage == stage) {
            *letter = (struct letter){
                .came = true, .size = (size_t)message->size, .bytes = message->bytes};
            message->bytes = NULL;
        }
        discard(message);
    }
    if (letter->came && TAILQ_EMPTY(&peer->outbox))
        return true;
    peer->silent |= clock_seconds() - peer->heard > pace->silence_seconds;
    letter->silent = peer->silent;
    return peer->silent;
}

static void nap(double since)
{
    const double before = clock_seconds();
    usleep((useconds_t)(1e6 * fmin(fmax(nap_share * (before - since), shortest_nap_seconds),
                                   longest_nap_seconds)));
    if (clock_seconds() - before > pace->silence_seconds / 2)
        start_listening();
}

void ranks_exchange(int stage, int addressee, const struct letter *own, struct letter *letters)
{
    const double started = clock_seconds();
    start_listening();
    for (int rank = 0; rank < job.size; rank++) {
        letters[rank] = (struct letter){0};
        if (!peers[rank].silent)
            post(rank, stage, own->bytes,
                 addressee == RANKS_EVERYONE || addressee == rank ? own->size : 0);
    }
    for (;;) {
        ranks_attend();
        int settled = 0;
        for (int rank = 0; rank < job.size; rank++)
            settled += settle(&peers[rank], stage, &letters[rank]);
        if (settled == job.size)
            return;
        nap(started);
    }
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

/* Messages between two ranks keep their order, so none is left behind the last letters. */
void ranks_finish(int status)
{
    struct letter *letters = allocate((size_t)job.size * sizeof *letters);
    next_heartbeat = INFINITY;
    pace = &usual_pace;
    ranks_exchange(LAST_STAGE, RANKS_EVERYONE, &(struct letter){0}, letters);
    for (int rank = 0; rank < job.size; rank++) {
        if (peers[rank].silent)
            MPI_Abort(MPI_COMM_WORLD, status);
        free(letters[rank].bytes);
    }
    free(letters);
    final_status = status;
    signal(SIGALRM, give_up_finalizing);
    alarm(FINALIZE_SECONDS);
    MPI_Finalize();
    alarm(0);
}

void ranks_drop_out(int status)
{
    next_heartbeat = INFINITY;
    start_listening();
    for (bool quiet = false; !quiet; nap(0)) {
        take_in();
        quiet = true;
        for (const struct peer *peer = peers; peer < peers + job.size; peer++)
            quiet &= clock_seconds() - peer->heard > 2 * RANKS_SILENCE_SECONDS;
    }
    MPI_Abort(MPI_COMM_WORLD, status);
    _exit(status);
}
