#include "streams.h"

#include <math.h>
#include <stdlib.h>

struct CUevent_st {
    int gpu;
    bool timed;
    bool destroyed;
    sim_marker *marker; /* of the latest record; NULL before the first */
    cudaEvent_t older;
};

/* Handles are kept until the reset, so that a stale one is recognised. */
static cudaEvent_t newest;

void sim_events_reset(void)
{
    while (newest) {
        cudaEvent_t event = newest;
        newest = event->older;
        sim_marker_release(event->marker);
        free(event);
    }
}

static cudaError_t enter_event(double cost_ns, cudaEvent_t event)
{
    SIM_TRY(sim_enter(cost_ns));
    if (event && !event->destroyed)
        return cudaSuccess;
    sim_violate("destroyed", "an event does not exist");
    sim_fail(cudaErrorInvalidResourceHandle);
    return cudaErrorInvalidResourceHandle;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned int flags)
{
    int gpu;
    SIM_TRY(sim_enter_context(SIM_EVENT_CALL_NS, &gpu));
    *event = sim_allocate(sizeof(struct CUevent_st));
    **event = (struct CUevent_st){
        .gpu = gpu, .timed = !(flags & cudaEventDisableTiming), .older = newest};
    newest = *event;
    return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t *event)
{
    return cudaEventCreateWithFlags(event, cudaEventDefault);
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    SIM_TRY(enter_event(SIM_EVENT_CALL_NS, event));
    event->destroyed = true;
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    SIM_TRY(enter_event(SIM_EVENT_CALL_NS, event));
    SIM_TRY(sim_check_live_stream(stream, "cudaEventRecord"));
    if (event->gpu != stream->gpu)
        return SIM_MISUSE(cudaErrorInvalidResourceHandle, "wrong-device",
                          "gpu%d's event is recorded in gpu%d's stream", event->gpu, stream->gpu);
    sim_marker_release(event->marker);
    event->marker = sim_allocate(sizeof *event->marker);
    event->marker->references = 1;
    return sim_enqueue_marker(stream, event->marker, false);
}

/* The real runtime lets a stream pass an event that was never recorded, and says nothing. */
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned int flags)
{
    SIM_TRY(enter_event(SIM_EVENT_CALL_NS, event));
    SIM_TRY(sim_check_live_stream(stream, "cudaStreamWaitEvent"));
    if (flags)
        return SIM_MISUSE(cudaErrorInvalidValue, "argument", "wait flags %#x", flags);
    if (!event->marker)
        return SIM_MISUSE(cudaErrorInvalidResourceHandle, "unrecorded",
                          "a stream waits for nothing");
    return sim_enqueue_marker(stream, event->marker, true);
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    SIM_TRY(enter_event(SIM_QUERY_NS, event));
    return !event->marker || event->marker->reached ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    SIM_TRY(enter_event(SIM_CALL_NS, event));
    return sim_await_marker(event->marker);
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end)
{
    SIM_TRY(enter_event(SIM_QUERY_NS, start));
    SIM_TRY(enter_event(0, end));
    if (start->gpu != end->gpu)
        return SIM_MISUSE(cudaErrorInvalidResourceHandle, "wrong-device",
                          "gpu%d and gpu%d have different clocks", start->gpu, end->gpu);
    if (!start->marker || !end->marker || !start->timed || !end->timed)
        return SIM_MISUSE(cudaErrorInvalidResourceHandle, "unrecorded", "an event holds no time");
    if (!start->marker->reached || !end->marker->reached)
        return cudaErrorNotReady;
    const double ticks = floor(end->marker->reached_ns / SIM_EVENT_TICK_NS) -
                         floor(start->marker->reached_ns / SIM_EVENT_TICK_NS);
    *ms = (float)(ticks * SIM_EVENT_TICK_NS / SIM_MS);
    return cudaSuccess;
}
