/* The fortified siglongjmp refuses to jump to another stack. */
#undef _FORTIFY_SOURCE

#include "tasks.h"

#include "costs.h"

#include <math.h>
#include <setjmp.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

enum { STACK_BYTES = 512 * 1024, GUARD_BYTES = 64 * 1024, MAX_TASKS = 4096 };

#define FIRST_RELAX_NS (1 * SIM_US)
#define LAST_RELAX_NS (20 * SIM_MS)
#define RELAX_GROWTH 1.25

struct sim_task {
    sigjmp_buf context; /* cheaper to switch than a ucontext, which costs a system call */
    bool begun;
    bool finished;
    const void *stack;
    size_t stack_bytes;
    void (*body)(void *);
    void *argument;
    sim_locals locals;

    double due_ns;
    uint64_t turn;  /* orders tasks that are due together */
    int heap_place; /* from 1; 0 while it is not due at all */
    bool waiting;
    const uint64_t *watched;
    uint64_t seen;
    LIST_ENTRY(sim_task) among_waiters;
    LIST_ENTRY(sim_task) among_all;
    sim_signal ended;
};

static sim_task first_task = {.begun = true};
static sim_task *current = &first_task;

static struct {
    sim_task *heap[MAX_TASKS + 2];
    int due_count;
    int task_count;
    uint64_t turns;
    bool hung;
    sim_signal all;
    sim_signal progress;
    sim_signal watchers;
} tasks;

static bool precedes(const sim_task *task, const sim_task *other)
{
    return task->due_ns != other->due_ns ? task->due_ns < other->due_ns : task->turn < other->turn;
}

static void put(sim_task *task, int place)
{
    tasks.heap[place] = task;
    task->heap_place = place;
}

/* Moves a task from a free place in the heap to where it belongs. */
static void sift(sim_task *task, int place)
{
    for (; place > 1 && precedes(task, tasks.heap[place / 2]); place /= 2)
        put(tasks.heap[place / 2], place);
    for (int child = 2 * place; child <= tasks.due_count; place = child, child *= 2) {
        child += child < tasks.due_count && precedes(tasks.heap[child + 1], tasks.heap[child]);
        if (!precedes(tasks.heap[child], task))
            break;
        put(tasks.heap[child], place);
    }
    put(task, place);
}

static void schedule(sim_task *task, double due_ns)
{
    task->due_ns = due_ns;
    task->turn = tasks.turns++;
    sift(task, task->heap_place ? task->heap_place : ++tasks.due_count);
}

static void unschedule(sim_task *task)
{
    if (!task->heap_place)
        return;
    sim_task *last = tasks.heap[tasks.due_count--];
    if (last != task)
        sift(last, task->heap_place);
    task->heap_place = 0;
}

static void stop_waiting(sim_task *task)
{
    if (task->waiting)
        LIST_REMOVE(task, among_waiters);
    task->waiting = false;
}

static void wake(sim_task *task)
{
    stop_waiting(task);
    schedule(task, sim_now());
}

/* Plain stores cannot be seen as they happen, so this runs whenever time is about to pass. */
static void wake_watchers(void)
{
    for (sim_task *task = LIST_FIRST(&tasks.watchers), *next; task; task = next) {
        next = LIST_NEXT(task, among_waiters);
        if (*task->watched != task->seen)
            wake(task);
    }
}

/* AddressSanitizer has to be told of each change of stack. */
static void leave_stack(__attribute__((unused)) void **saved)
{
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_start_switch_fiber(saved, current->stack, current->stack_bytes);
#endif
}

static void enter_stack(__attribute__((unused)) void *saved)
{
#ifdef __SANITIZE_ADDRESS__
    const bool from_first_task = !first_task.stack;
    __sanitizer_finish_switch_fiber(saved, from_first_task ? &first_task.stack : NULL,
                                    from_first_task ? &first_task.stack_bytes : NULL);
#endif
}

static void run_body(void);

static _Noreturn void resume_current(void)
{
    if (current->begun)
        siglongjmp(current->context, 1);
    current->begun = true;
    static ucontext_t start;
    getcontext(&start);
    start.uc_stack = (stack_t){.ss_sp = (void *)current->stack, .ss_size = current->stack_bytes};
    makecontext(&start, run_body, 0);
    setcontext(&start);
    abort();
}

static void yield(void)
{
    wake_watchers();
    if (tasks.due_count == 0 && tasks.hung)
        sim_block_forever();
    if (tasks.due_count == 0)
        sim_refuse("deadlock: every thread and stream waits for another");

    sim_task *next = tasks.heap[1];
    unschedule(next);
    sim_ledger->now_ns = fmax(sim_now(), next->due_ns);
    if (next == current)
        return;
    void *saved = NULL;
    if (!sigsetjmp(current->context, 0)) {
        const bool finished = current->finished;
        current = next;
        leave_stack(finished ? NULL : &saved);
        resume_current();
    }
    enter_stack(saved);
}

static void run_body(void)
{
    enter_stack(NULL);
    current->body(current->argument);
    current->finished = true;
    sim_wake(&current->ended);
    sim_announce();
    yield();
}

sim_task *sim_task_start(void (*body)(void *), void *argument, int host_node)
{
    if (++tasks.task_count > MAX_TASKS)
        sim_refuse("more than %d streams and threads", MAX_TASKS);
    char *mapping = sim_map(GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE);
    mprotect(mapping, GUARD_BYTES, PROT_NONE);
    sim_task *task = sim_allocate(sizeof *task);
    task->stack = mapping + GUARD_BYTES;
    task->stack_bytes = STACK_BYTES;
    task->body = body;
    task->argument = argument;
    task->locals.host_node = host_node;
    LIST_INSERT_HEAD(&tasks.all, task, among_all);
    schedule(task, sim_now());
    return task;
}

void sim_task_join(sim_task *task)
{
    while (!task->finished)
        sim_wait(&task->ended, INFINITY);
}

void sim_task_destroy(sim_task *task)
{
    stop_waiting(task);
    unschedule(task);
    LIST_REMOVE(task, among_all);
    tasks.task_count--;
#ifdef __SANITIZE_ADDRESS__
    ASAN_UNPOISON_MEMORY_REGION(task->stack, task->stack_bytes);
#endif
    munmap((char *)task->stack - GUARD_BYTES, GUARD_BYTES + STACK_BYTES);
    free(task);
}

sim_locals *sim_task_locals(void)
{
    return &current->locals;
}

void sim_sleep(double duration_ns)
{
    const double due_ns = sim_now() + (duration_ns > 0 ? duration_ns : 0);
    wake_watchers();
    if (tasks.due_count == 0 || due_ns < tasks.heap[1]->due_ns) {
        sim_ledger->now_ns = due_ns;
        return;
    }
    schedule(current, due_ns);
    yield();
}

bool sim_wait(sim_signal *signal, double timeout_ns)
{
    LIST_INSERT_HEAD(signal, current, among_waiters);
    current->waiting = true;
    if (isfinite(timeout_ns))
        schedule(current, sim_now() + timeout_ns);
    yield();
    const bool woken = !current->waiting;
    stop_waiting(current);
    return woken;
}

void sim_wake(sim_signal *signal)
{
    while (!LIST_EMPTY(signal))
        wake(LIST_FIRST(signal));
}

void sim_wait_for_change(const uint64_t *word, uint64_t seen, double timeout_ns)
{
    current->watched = word;
    current->seen = seen;
    sim_wait(&tasks.watchers, timeout_ns);
}

bool sim_has_hung(void)
{
    return tasks.hung;
}

void sim_hang(void)
{
    tasks.hung = true;
    for (;;)
        yield();
}

void sim_relax(void)
{
    const double step_ns = fmax(FIRST_RELAX_NS, current->locals.relax_ns);
    const bool announced = sim_wait(&tasks.progress, step_ns);
    current->locals.relax_ns = announced ? 0 : fmin(step_ns * RELAX_GROWTH, LAST_RELAX_NS);
}

void sim_announce(void)
{
    current->locals.relax_ns = 0;
    sim_wake(&tasks.progress);
}

void sim_tasks_reset(void)
{
    /* All stop waiting first, since a signal may lie on another task's stack. */
    sim_task *task;
    LIST_FOREACH (task, &tasks.all, among_all)
        stop_waiting(task);
    for (sim_task *next = LIST_FIRST(&tasks.all); (task = next);) {
        next = LIST_NEXT(task, among_all);
        sim_task_destroy(task);
    }
    tasks.hung = false;
    first_task.locals = (sim_locals){0};
}
