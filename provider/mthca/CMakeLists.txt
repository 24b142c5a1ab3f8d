# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# For rdma-core's tree, as providers/mthca, with the driver's formats/ and uapi/ copied in here.

include_directories(${CMAKE_CURRENT_SOURCE_DIR})
rdma_provider(mthca
  ah.c
  arm.c
  context.c
  cq.c
  cq_queues.c
  doorbell.c
  flush.c
  gate.c
  memory.c
  poll.c
  poll_ex.c
  qp.c
  recv.c
  reset.c
  send.c
  send_ex.c
  srq.c
  wqes.c
)
