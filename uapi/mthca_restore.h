/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR Linux-OpenIB */
/*
 * What the driver and its provider library add to <rdma/mthca-abi.h>, so that a process's
 * queues can outlive a reset in place, and processes can share a context. Neither half uses it
 * unless the other has it too.
 */

#ifndef MTHCA_UAPI_RESTORE_H
#define MTHCA_UAPI_RESTORE_H

#include <linux/types.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/mthca-abi.h>

/*
 * The library watches the epoch page, and restores its queues. The verbs that create, modify or
 * resize a queue, or query an SRQ, then fail with ERESTART where they would wait for the card.
 * (EAGAIN is the core's word for a cgroup's limit.)
 */
#define MTHCA_CONTEXT_RESTORES	1
/*
 * Other processes may import the context. The library claims its pages of doorbell records, and
 * rings each doorbell with one write.
 */
#define MTHCA_CONTEXT_SHARES	2

struct mthca_alloc_ucontext_ex {
	__u32 features;
	__u32 reserved;
};

/* Also the MTHCA_ATTR_RESPONSE of UVERBS_METHOD_QUERY_CONTEXT. */
struct mthca_alloc_ucontext_resp_ex {
	struct mthca_alloc_ucontext_resp base;
	__u32 features;		/* those that the driver has */
	__u32 epoch_offset;	/* for mmap() */
};

/*
 * The epoch page is read-only, and starts with one __u32. Bits 31:1 rise each time the card
 * dies, after its DMA has stopped. Bit 0 is set while queues can be restored and created.
 * The whole word is 0 once the device is gone, or is going to be registered anew.
 */
#define MTHCA_EPOCH_ONLINE	1
#define MTHCA_EPOCH_SHIFT	1
#define MTHCA_EPOCH_REMOVED	0

enum mthca_methods {
	/* These three fail with EAGAIN if the card is not online in the request's epoch. */
	MTHCA_METHOD_RESTORE_CQ = (1U << UVERBS_ID_NS_SHIFT),
	MTHCA_METHOD_RESTORE_SRQ,
	MTHCA_METHOD_RESTORE_QP,
	/* Raises a completion event, if the card has died since the CQ was created. */
	MTHCA_METHOD_WAKE_CQ,
	/* For the device: waits for a reset, as a verb does. */
	MTHCA_METHOD_AWAIT,
	/*
	 * For the device: responds with the __u32 index of a page of doorbell records that no
	 * library of the context has yet. The request is an enum mthca_db_group.
	 */
	MTHCA_METHOD_CLAIM_DB_PAGE,
	/* For a PD: responds with a struct mthca_alloc_pd_resp. */
	MTHCA_METHOD_QUERY_PD,
};

enum mthca_attrs {
	MTHCA_ATTR_HANDLE = (1U << UVERBS_ID_NS_SHIFT),
	MTHCA_ATTR_REQUEST,
	MTHCA_ATTR_RESPONSE,
};

/* The end of the context's array from which a page is taken. */
enum mthca_db_group {
	MTHCA_DB_GROUP_LOWER,
	MTHCA_DB_GROUP_UPPER,
};

struct mthca_restore {
	__u32 epoch;
	__u32 number;		/* the queue's, since its handle may have been reused */
};

struct mthca_restore_resp {
	__u32 installed;	/* 0: the queue has failed, and its owner gets an event */
	__u32 events;		/* the completion events that a CQ has had so far */
};

#endif
