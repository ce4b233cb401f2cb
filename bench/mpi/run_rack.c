/* `run` over a rack: each rank measures its host, then its share of the pairs between hosts. The
 * first rank that has not fallen silent merges, saves, judges and prints. */
#include "../run.h"
#include "journal.h"
#include "packing.h"
#include "roll_call.h"

#include <errno.h>
#include <math.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Each attempt at the answer takes two stages, from STAGE_ANSWER on. */
enum { STAGE_ROLL_CALL = 1, STAGE_HOST_RUNS, STAGE_MEETING, STAGE_ANSWER };

/* What a worker asks of its supervisor. */
enum { REQUEST_SHARE, REQUEST_MEETING, REQUEST_KEEP_SHARE };

/* Enough for the largest run. Only the pages that are used cost anything. */
enum { MOST_SHARE_BYTES = 128 << 20 };

static const double planning_seconds = 30;
static const char killed[] = "the job was killed";

/* Memory that the supervisor shares with its workers. */
struct board {
    sem_t posted;
    int count;
    p2pb_rack_note notes[P2PB_MAX_DEVICES];
    char share[MOST_SHARE_BYTES];
};

struct rack {
    struct session session; /* first, as a task is given the session */
    struct relay relay;
    struct attendee *attendees;
    bool has_exchanged; /* its host's run */
    p2pb_run *whole;    /* the hosts' runs, joined; the supervisor's is then this host's share */
    p2pb_error refusal; /* why they could not be joined */
    char speaker[sizeof(((struct attendee *)0)->host) + 32];
    struct board *board;
    int meetings_held;
    p2pb_run *told;                            /* this host's share, as the others know it */
    struct journal journals[P2PB_MAX_DEVICES]; /* by rank */
};

static void send_request(size_t topic, const void *payload, size_t size)
{
    worker_send(&(struct event){.kind = EVENT_REQUEST, .index = topic, .payload_size = size},
                payload);
}

/* Waits until the supervisor has put its answer on the board. */
static int ask(struct board *board, size_t topic, const void *payload, size_t size,
               p2pb_error *error)
{
    send_request(topic, payload, size);
    while (sem_wait(&board->posted) != 0)
        if (errno != EINTR)
            return p2pb_fail(error, P2PB_SYSTEM, "sem_wait: %s", strerror(errno));
    return 0;
}

static int meet(void *context, const p2pb_rack_note *own, const p2pb_rack_note **notes,
                p2pb_error *error)
{
    struct board *board = context;
    *notes = board->notes;
    return ask(board, REQUEST_MEETING, own, sizeof *own, error) < 0 ? -1 : board->count;
}

/* The driver frees a process's memory faster than the process can, so it ends with its last share.
 */
static void send_share(void *context, const p2pb_run *share)
{
    (void)context;
    size_t size = 0;
    p2pb_error error = {0};
    char *block = pack_run(share, &size, &error);
    if (block)
        send_request(REQUEST_KEEP_SHARE, block, size);
    free(block);
    if (!block || share->complete)
        worker_end(&error);
}

static void send_host_run(void *context, const p2pb_run *run)
{
    (void)context;
    p2pb_error error = {0};
    if (worker_send_run(run, &error) < 0)
        worker_end(&error);
}

/* One worker does both parts, so that CUDA starts only once. */
static int measure_host_and_share(const struct session *session, p2pb_run *run, p2pb_error *error)
{
    const struct rack *rack = (const struct rack *)session;
    struct board *board = rack->board;
    p2pb_observer observer = worker_observer;
    sem_init(&board->posted, 1, 0);
    if (!rack->whole) {
        observer.run = send_host_run;
        if (p2pb_measure(run, &observer, error) < 0)
            return -1;
        worker_announce_chore("waiting for the other hosts' runs", planning_seconds);
        if (ask(board, REQUEST_SHARE, "", 1, error) < 0 || !(run = unpack_run(board->share, error)))
            return -1;
    }
    const p2pb_rack_meetings meetings = {meet, board, rack->meetings_held};
    observer.run = send_share;
    return p2pb_rack_measure(run, &session->request->plan, &meetings, &observer, error);
}

/* A letter is the worker's note, and then the host's news. */
static int hold_meeting(struct rack *rack, const p2pb_rack_note *own, p2pb_error *error)
{
    char *bytes = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&bytes, &size);
    if (stream) {
        fwrite(own, sizeof *own, 1, stream);
        journal_write_news(stream, rack->session.supervisor.run, rack->told);
    }
    const bool written = stream && fclose(stream) == 0;
    if (written)
        relay_exchange(&rack->relay, STAGE_MEETING, RANKS_EVERYONE, bytes, size);
    free(bytes);
    if (!written)
        return p2pb_fail(error, P2PB_SYSTEM, "out of memory for a letter to the other hosts");
    if (rack->relay.lost)
        return p2pb_fail(error, P2PB_INTERRUPTED, "%s", killed);
    rack->meetings_held++;

    struct board *board = rack->board;
    board->count = 0;
    for (int rank = 0; rank < rack->relay.job.size; rank++) {
        const struct letter *letter = &rack->relay.letters[rank];
        if (!letter->came)
            continue;
        memcpy(&board->notes[board->count++], letter->bytes, sizeof *own);
        if (journal_add(&rack->journals[rank], letter->bytes + sizeof *own,
                        letter->size - sizeof *own, error) < 0)
            return -1;
    }
    sem_post(&board->posted);
    return 0;
}

static void replace_run(struct rack *rack, p2pb_run *run)
{
    p2pb_run_destroy(rack->session.supervisor.run);
    rack->session.supervisor.run = run;
}

/* Sends the supervisor's run, or an empty letter if there is none. */
static void exchange_runs(struct rack *rack, int stage, int addressee)
{
    const p2pb_run *run = rack->session.supervisor.run;
    size_t size = 0;
    char *block = run ? pack_run(run, &size, NULL) : NULL;
    relay_exchange(&rack->relay, stage, addressee, block, block ? size : 0);
    free(block);
}

static void destroy_runs(p2pb_run **runs, int count)
{
    while (count > 0)
        p2pb_run_destroy(runs[--count]);
}

/* A host that could not even plan has said why. Its options are at fault, so nobody goes on. */
static int join_hosts(struct rack *rack, p2pb_error *error)
{
    p2pb_run *runs[P2PB_MAX_DEVICES];
    int count = 0;
    int result = 0;
    exchange_runs(rack, STAGE_HOST_RUNS, RANKS_EVERYONE);
    for (int rank = 0; result == 0 && rank < rack->relay.job.size; rank++) {
        const struct letter *letter = &rack->relay.letters[rank];
        if (letter->size > 0)
            result = (runs[count++] = unpack_run(letter->bytes, error)) ? 0 : -1;
        else if (!letter->silent && (letter->came || !rack->relay.lost))
            result = p2pb_fail(error, P2PB_BAD_INPUT, "%s could not plan its run",
                               rack->attendees[rank].host);
    }
    if (result == 0)
        rack->whole = p2pb_rack_join((const p2pb_run *const *)runs, count, error);
    destroy_runs(runs, count);
    return rack->whole ? 0 : -1;
}

static p2pb_run *plan_share(const struct rack *rack, int rank, p2pb_error *error)
{
    return p2pb_rack_plan(rack->whole, rack->attendees[rank].host, &rack->session.request->plan,
                          error);
}

/* Messages from "within" a host use its own labels, and those "from" it the rack's. */
static void speak_as(struct rack *rack, const char *place)
{
    snprintf(rack->speaker, sizeof rack->speaker, "p2pbench-mpi: %s %s", place,
             rack->attendees[rack->relay.job.rank].host);
    speaker = rack->speaker;
}

/* Replaces the supervisor's run with this host's share; or with nothing, and a refusal. */
static int take_share(struct rack *rack)
{
    rack->has_exchanged = true;
    const bool joined = join_hosts(rack, &rack->refusal) == 0;
    rack->told = joined ? plan_share(rack, rack->relay.job.rank, &rack->refusal) : NULL;
    replace_run(rack, rack->told ? plan_share(rack, rack->relay.job.rank, &rack->refusal) : NULL);
    speak_as(rack, "from");
    return rack->session.supervisor.run ? 0 : -1;
}

static int post_share(struct rack *rack, p2pb_error *error)
{
    /* Every rank meets the same refusal, and the reporter says it. */
    if (take_share(rack) < 0)
        return p2pb_fail(error, P2PB_BAD_INPUT, "%s", rack->refusal.message);
    size_t size = 0;
    char *block = pack_run(rack->session.supervisor.run, &size, error);
    const bool fits = block && size <= sizeof rack->board->share;
    if (fits) {
        memcpy(rack->board->share, block, size);
        sem_post(&rack->board->posted);
    }
    free(block);
    return fits ? 0 : p2pb_fail(error, P2PB_SYSTEM, "no room for a share of %zu bytes", size);
}

static int serve(void *context, const struct event *request, const void *payload, p2pb_error *error)
{
    if (request->index == REQUEST_SHARE)
        return post_share(context, error);
    if (request->index == REQUEST_MEETING)
        return hold_meeting(context, payload, error);
    p2pb_run *share = unpack_run(payload, error);
    if (share)
        replace_run(context, share);
    return share ? 0 : -1;
}

/* A host that broke off in its own run still joins the others, with a share that says so. */
static void measure(struct rack *rack)
{
    struct supervisor *supervisor = &rack->session.supervisor;
    rack->session.measure = measure_host_and_share;
    supervisor->serve = serve;
    supervisor->serve_context = rack;
    speak_as(rack, "within");
    p2pb_error error = {0};
    const int result = run_measure(&rack->session, &error);
    if (rack->has_exchanged)
        return;
    if (result < 0)
        say("%s", error.message);
    char cause[sizeof supervisor->run->abort_message];
    snprintf(cause, sizeof cause, "%s", supervisor->run ? supervisor->run->abort_message : "");
    if (take_share(rack) == 0)
        p2pb_plan_interrupt(supervisor->run, cause);
}

/* A share that did not come is planned here, and gets the results that its host had told. */
static int merge_shares(struct rack *rack, p2pb_error *error)
{
    p2pb_run *shares[P2PB_MAX_DEVICES];
    const int size = rack->relay.job.size;
    int count = 0;
    int result = 0;
    for (int rank = 0; result == 0 && rank < size; rank++) {
        const struct letter *letter = &rack->relay.letters[rank];
        if (letter->silent)
            p2pb_rack_mark_silent(rack->whole, rack->attendees[rank].host);
        shares[count] =
            letter->size > 0 ? unpack_run(letter->bytes, error) : plan_share(rack, rank, error);
        if (shares[count] && letter->size == 0)
            journal_replay(&rack->journals[rank], shares[count]);
        result = shares[count++] ? 0 : -1;
    }
    if (result == 0)
        result = p2pb_rack_merge(rack->whole, (const p2pb_run *const *)shares, count, error);
    destroy_runs(shares, count);
    return result;
}

static int report(struct rack *rack, p2pb_error *error)
{
    speaker = "p2pbench-mpi";

    if (!rack->whole)
        return p2pb_fail(error, rack->refusal.status, "%s", rack->refusal.message);
    if (merge_shares(rack, error) < 0)
        return -1;
    if (rack->relay.lost)
        p2pb_plan_interrupt(rack->whole, killed);
    replace_run(rack, rack->whole);
    rack->whole = NULL;
    /* Waiting for the others may have used up the time that a timeout keeps for saving. */
    rack->session.supervisor.stop_at = INFINITY;
    return run_answer(&rack->session, error);
}

static int status_of(int result, const p2pb_error *error)
{
    if (result >= 0)
        return result;
    fflush(stdout);
    say("%s", error->message);
    return status_of_error(error);
}

/* Every rank gets the reporter's status. If the reporter falls silent, the next rank takes over. If
 * the ranks are killed before they can tell, the reporter saves what the others had told it. */
static int answer(struct rack *rack, p2pb_error *error)
{
    struct relay *relay = &rack->relay;
    for (int reporter = 0, stage = STAGE_ANSWER;; reporter++, stage += 2) {
        exchange_runs(rack, stage, reporter);
        int status = reporter == relay->job.rank ? status_of(report(rack, error), error) : 0;
        relay_exchange(relay, stage + 1, RANKS_EVERYONE, &status, sizeof status);
        if (relay->letters[reporter].came) {
            memcpy(&status, relay->letters[reporter].bytes, sizeof status);
            return status;
        }
        if (relay->lost && !relay->letters[reporter].silent)
            return STATUS_UNKNOWN;
    }
}

static int take_part(struct rack *rack, const struct request *request, struct time_limits limits,
                     p2pb_error *error)
{
    const struct job job = rack->relay.job;
    if (job.size > P2PB_MAX_DEVICES / 2)
        p2pb_fail(error, P2PB_BAD_INPUT, "%d ranks: a run holds at most %d hosts", job.size,
                  P2PB_MAX_DEVICES / 2);
    else
        rack->attendees = call_the_roll(&rack->relay, STAGE_ROLL_CALL, request, error);
    if (!rack->attendees)
        return job.rank == 0 ? status_of(-1, error) : (int)status_of_error(error);
    if (run_open(&rack->session, request, limits, error) < 0)
        return -1;
    rack->session.spans_hosts = true;
    rack->session.supervisor.progress.enabled &= job.rank == 0;
    measure(rack);
    const int status = answer(rack, error);
    struct supervisor *supervisor = &rack->session.supervisor;
    worker_reap(&supervisor->worker, supervisor_patience(supervisor));
    run_close(&rack->session);
    speaker = "p2pbench-mpi";
    return status;
}

int run_execute(const struct request *request, p2pb_error *error)
{
    struct rack rack = {0};
    struct time_limits limits = {0};
    speaker = "p2pbench-mpi";
    setvbuf(stderr, NULL, _IOLBF, 0); /* the launcher mixes the ranks' lines */
    if (run_check(request, &limits, error) < 0)
        return -1;
    /* The limit of `quick` is for a node's health check. Here a hang keeps every host waiting, so
     * a few would use it up, and cost the sound pairs too. */
    if (!(request->given & BIT(OPTION_TIMEOUT)))
        limits = (struct time_limits){0};
    if (!p2pb_plan_needs_gpu(&request->plan))
        return p2pb_fail(error, P2PB_BAD_INPUT, "--devices names no GPU, and only GPUs join hosts");
    rack.board = mmap(NULL, sizeof *rack.board, PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (rack.board == MAP_FAILED)
        return p2pb_fail(error, P2PB_SYSTEM, "mmap: %s", strerror(errno));
    int status = relay_open(&rack.relay, error);
    if (status == 0)
        status = take_part(&rack, request, limits, error);
    if (status >= 0)
        relay_close(&rack.relay);
    for (size_t rank = 0; rank < COUNT_OF(rack.journals); rank++)
        free(rack.journals[rank].entries);
    p2pb_run_destroy(rack.told);
    p2pb_run_destroy(rack.whole);
    free(rack.attendees);
    munmap(rack.board, sizeof *rack.board);
    return status;
}
