#include "relay.h"

#include "../program.h"
#include "../worker.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CLOSING = 0, ATTEND_INTERVAL_MS = 20 };

struct order {
    int stage; /* or CLOSING */
    int addressee;
};

static pid_t supervisor;

/* Each returns false once the other process is gone. */
static bool give(int socket, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t length = send(socket, (const char *)bytes + done, size - done, MSG_NOSIGNAL);
        if (length < 0 && errno != EINTR)
            return false;
        done += length < 0 ? 0 : (size_t)length;
    }
    return true;
}

static bool take(int socket, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t length = recv(socket, (char *)bytes + done, size - done, 0);
        if (length == 0 || (length < 0 && errno != EINTR))
            return false;
        done += length < 0 ? 0 : (size_t)length;
    }
    return true;
}

static bool give_letter(int socket, const struct letter *letter)
{
    return give(socket, letter, sizeof *letter) && give(socket, letter->bytes, letter->size);
}

static bool take_letter(int socket, struct letter *letter)
{
    const bool taken = take(socket, letter, sizeof *letter);
    letter->bytes = taken ? calloc(letter->size + 1, 1) : NULL;
    return letter->bytes && take(socket, letter->bytes, letter->size);
}

static void pass_signal_on(int signal)
{
    kill(supervisor, signal);
    ranks_in_hurry = true;
}

/* Workers inherit the socket, and one that is stuck in the driver may keep it open for good. */
static bool await_order(int socket, struct order *order)
{
    while (poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, ATTEND_INTERVAL_MS) <= 0) {
        if (waitpid(supervisor, NULL, WNOHANG) != 0)
            return false;
        ranks_attend();
    }
    return take(socket, order, sizeof *order);
}

static bool carry_out(const struct relay *relay, struct order order)
{
    struct letter own = {0};
    bool alive = take_letter(relay->socket, &own);
    if (alive)
        ranks_exchange(order.stage, order.addressee, &own, relay->letters);
    free(own.bytes);
    for (int rank = 0; alive && rank < relay->job.size; rank++) {
        alive = give_letter(relay->socket, &relay->letters[rank]);
        free(relay->letters[rank].bytes);
    }
    return alive;
}

_Noreturn static void be_the_rank(struct relay *relay)
{
    signal(SIGINT, pass_signal_on);
    signal(SIGTERM, pass_signal_on);
    relay->job = ranks_start();
    relay->letters = calloc((size_t)relay->job.size, sizeof *relay->letters);
    struct order order = {0};
    bool alive = relay->letters && give(relay->socket, &relay->job, sizeof relay->job);
    while (alive && (alive = await_order(relay->socket, &order)) && order.stage != CLOSING)
        alive = carry_out(relay, order);
    if (!alive) {
        say("the supervisor of rank %d died", relay->job.rank);
        ranks_drop_out(STATUS_UNKNOWN);
    }
    int ending = 0;
    waitpid(supervisor, &ending, 0);
    const int status = WIFEXITED(ending) ? WEXITSTATUS(ending) : STATUS_UNKNOWN;
    free(relay->letters);
    ranks_finish(status);
    exit(status);
}

int relay_open(struct relay *relay, p2pb_error *error)
{
    int ends[2];
    const pid_t rank = getpid();
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0 || (supervisor = fork()) < 0)
        return p2pb_fail(error, P2PB_SYSTEM, "cannot start the supervisor: %s", strerror(errno));
    *relay = (struct relay){.socket = ends[supervisor == 0]};
    close(ends[supervisor != 0]);
    if (supervisor != 0)
        be_the_rank(relay);
    if (setpgid(0, 0) != 0 || prctl(PR_SET_PDEATHSIG, SIGTERM) != 0 || getppid() != rank ||
        !take(relay->socket, &relay->job, sizeof relay->job) ||
        !(relay->letters = calloc((size_t)relay->job.size, sizeof *relay->letters)))
        _exit(STATUS_UNKNOWN);
    return 0;
}

static bool exchange_through_rank(struct relay *relay, struct order order, const struct letter *own)
{
    bool alive = give(relay->socket, &order, sizeof order) && give_letter(relay->socket, own);
    for (int rank = 0; alive && rank < relay->job.size; rank++) {
        free(relay->letters[rank].bytes);
        alive = take_letter(relay->socket, &relay->letters[rank]);
    }
    return alive;
}

static void exchange_with_nobody(struct relay *relay, const struct letter *own)
{
    for (struct letter *letter = relay->letters; letter < relay->letters + relay->job.size;
         letter++) {
        free(letter->bytes);
        *letter = (struct letter){.silent = letter->silent};
    }
    char *copy = malloc(own->size + 1);
    if (!copy)
        _exit(STATUS_UNKNOWN);
    if (own->size)
        memcpy(copy, own->bytes, own->size);
    relay->letters[relay->job.rank] =
        (struct letter){.came = true, .size = own->size, .bytes = copy};
}

void relay_exchange(struct relay *relay, int stage, int addressee, const void *bytes, size_t size)
{
    const struct letter own = {.size = size, .bytes = (char *)bytes};
    const double started = clock_seconds();
    if (!relay->lost && exchange_through_rank(relay, (struct order){stage, addressee}, &own))
        return;
    /* The rank may have hung, and the others have saved a fuller run without it. */
    if (clock_seconds() - started > RANKS_SILENCE_SECONDS / 2.0)
        _exit(STATUS_UNKNOWN);
    relay->lost = true;
    exchange_with_nobody(relay, &own);
}

void relay_close(struct relay *relay)
{
    (void)give(relay->socket, &(struct order){.stage = CLOSING}, sizeof(struct order));
    for (int rank = 0; rank < relay->job.size; rank++)
        free(relay->letters[rank].bytes);
    free(relay->letters);
    close(relay->socket);
}
