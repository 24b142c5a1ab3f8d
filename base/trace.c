// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Defines the tracepoints, below all their users. */

#define CREATE_TRACE_POINTS
#include "base/trace.h"
