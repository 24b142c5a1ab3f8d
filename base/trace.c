// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Defines the tracepoints, below all their users. */

#define CREATE_TRACE_POINTS
#include "base/trace.h"

#if IS_ENABLED(CONFIG_KUNIT)
EXPORT_TRACEPOINT_SYMBOL_GPL(mthca_refusal);
#endif
