/* The kernels, built for CPU threads. */
#include "primitives_host.h"

#include "kernels.cu" // NOLINT(bugprone-suspicious-include): one source, built twice
